#include "command/outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/sanitize.h"
#include "result/result_json.h"
#include "text/input.h"

const struct lp_flag lp_output_flags[] = {
    {"output", 'o', "FILE", .help = "Save the result here, as JSON."},
    {"html", .value = "FILE", .help = "Write the report as one HTML page."},
    {"json", .help = "Print the result, and nothing else, on standard output."},
    {0},
};

bool lp_output_is_standard(const char *path)
{
    return path && (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0);
}

struct lp_outputs lp_outputs_from(const struct lp_arguments *arguments)
{
    return (struct lp_outputs){
        .result_path = lp_arguments_value(arguments, "output"),
        .html_path = lp_arguments_value(arguments, "html"),
        .json = lp_arguments_has(arguments, "json"),
    };
}

/* NULL where it depends on more than the flag. */
static const char *kind_written_by(const char *flag)
{
    static const char *const kinds[][2] = {
        {"--html", LP_FILE_HTML},         {"--junit", LP_FILE_JUNIT},
        {"--markdown", LP_FILE_MARKDOWN}, {"--per-task", LP_FILE_TASK_TABLE},
        {"--json", LP_FILE_JSON},         {"--result", LP_FILE_RESULT},
        {"--output", LP_FILE_FIO},
    };
    for (size_t i = 0; i < LP_COUNT(kinds); i++)
        if (strcmp(flag, kinds[i][0]) == 0)
            return kinds[i][1];
    return NULL;
}

int lp_output_check(const char *flag, const char *path, const char *const *inputs, size_t count,
                    struct lp_error *err)
{
    if (!path)
        return 0;
    bool is_input = lp_input_was_read(path);
    for (size_t i = 0; i < count; i++)
        is_input |= inputs[i] && lp_atomic_file_same(
                                     path, strcmp(inputs[i], "-") == 0 ? "/dev/stdin" : inputs[i]);
    if (is_input)
        return lp_error_invalid(err, "%s: %s is also an input, and would be overwritten", flag,
                                path);
    int rc = lp_atomic_file_check(path, err);
    if (rc == 0 && kind_written_by(flag))
        rc = lp_file_kind_check(path, kind_written_by(flag), err);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", flag) : 0;
}

static int check_apart(struct lp_output first, struct lp_output second, struct lp_error *err)
{
    if (lp_output_is_standard(first.path) && lp_output_is_standard(second.path))
        return lp_error_invalid(err, "%s: standard output is already taken, by %s", second.flag,
                                first.flag);
    if (first.path && second.path && lp_atomic_file_same(first.path, second.path))
        return lp_error_invalid(err, "%s and %s both name %s", first.flag, second.flag,
                                second.path);
    return 0;
}

int lp_outputs_check(const struct lp_outputs *outputs, const char *const *inputs, size_t count,
                     struct lp_error *err)
{
    bool prints_json = outputs->json && !lp_output_is_standard(outputs->result_path);
    const struct lp_output all[] = {
        {"--json", prints_json ? "-" : NULL},
        {"-o", outputs->result_path},
        {"--html", outputs->html_path},
        outputs->more[0],
        outputs->more[1],
    };
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(all); i++) {
        for (size_t j = 0; rc == 0 && j < i; j++)
            rc = check_apart(all[j], all[i], err);
        if (rc == 0)
            rc = lp_output_check(all[i].flag, all[i].path, inputs, count, err);
    }
    if (rc == 0 && outputs->result_path)
        rc = lp_file_kind_check(outputs->result_path,
                                outputs->result_kind ? outputs->result_kind : LP_FILE_RESULT, err);
    return rc;
}

struct lp_older_outputs lp_outputs_set_aside(const struct lp_outputs *outputs)
{
    struct lp_older_outputs older = {.paths = {outputs->result_path, outputs->html_path,
                                               outputs->more[0].path, outputs->more[1].path}};
    for (size_t i = 0; i < LP_COUNT(older.paths); i++)
        older.kept[i] = older.paths[i] ? lp_atomic_file_set_aside(older.paths[i]) : NULL;
    return older;
}

void lp_older_outputs_remove(struct lp_older_outputs *older)
{
    for (size_t i = 0; i < LP_COUNT(older->kept); i++) {
        /* Its successor may be written only at the end. */
        if (older->kept[i] && access(older->paths[i], F_OK) == 0) {
            lp_atomic_file_drop_aside(older->kept[i], older->paths[i]);
            free(LP_TAKE(older->kept[i]));
        }
    }
}

void lp_older_outputs_restore(struct lp_older_outputs *older)
{
    for (size_t i = 0; i < LP_COUNT(older->kept); i++)
        if (older->kept[i] && lp_atomic_file_put_back(older->kept[i], older->paths[i]))
            free(LP_TAKE(older->kept[i]));
}

void lp_older_outputs_done(struct lp_older_outputs *older)
{
    for (size_t i = 0; i < LP_COUNT(older->kept); i++) {
        LP_AUTO(lp_freep) char *kept = LP_TAKE(older->kept[i]);
        LP_AUTO(lp_freep) char *plain = kept ? lp_sanitize_line(kept) : NULL;
        if (plain)
            fprintf(stderr, "earlier file: %s\n", plain);
    }
}

int lp_output_write(const char *path, const char *text, size_t size, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *kind = lp_file_kind_of(text, size);
    int rc = lp_file_kind_check(path, kind, err);
    return rc < 0 ? rc : lp_atomic_file_write(path, text, size, err);
}

void lp_outputs_describe(const struct lp_outputs *outputs)
{
    const char *const paths[] = {outputs->result_path, outputs->html_path};
    for (size_t i = 0; i < LP_COUNT(paths); i++) {
        LP_AUTO(lp_freep) char *plain = paths[i] ? lp_sanitize_line(paths[i]) : NULL;
        if (plain)
            printf("# It would write %s.\n", plain);
    }
}

int lp_output_draw(const char *path, const struct lp_renderer *renderer,
                   const struct lp_result *results, size_t count,
                   const struct lp_report_options *options, struct lp_error *err)
{
    /* Directly, so that the renderer can see a terminal's width. */
    if (lp_output_is_standard(path)) {
        lp_report_write(stdout, renderer, results, count, options);
        return 0;
    }
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_report_write(out, renderer, results, count, options);
    fclose(out);
    return lp_output_write(path, text, size, err);
}

static void print_labelled(const char *label, const char *text)
{
    LP_AUTO(lp_freep) char *plain = lp_sanitize_line(text);
    fprintf(stderr, "%s: %s\n", label, plain);
}

void lp_warnings_print(const struct lp_warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        print_labelled("warning", warnings->items[i].message);
}

static int status_of(const struct lp_result *result, bool saved)
{
    if (result->status == LP_STATUS_INTERRUPTED)
        return LP_EXIT_SIGNAL + lp_interrupt_signal();
    if (result->status == LP_STATUS_INCOMPLETE || !saved)
        return LP_EXIT_INCOMPLETE;
    if (lp_probe_records_breached(&result->probes))
        return LP_EXIT_FAILED;
    return !result->kind->held || result->kind->held(result) ? LP_EXIT_OK : LP_EXIT_FAILED;
}

static void print_result(const struct lp_outputs *outputs, const struct lp_result *result)
{
    struct lp_report_options options = outputs->report;
    options.omit_warnings = true;
    bool is_taken = lp_output_is_standard(outputs->html_path);
    for (size_t i = 0; i < LP_COUNT(outputs->more); i++)
        is_taken |= lp_output_is_standard(outputs->more[i].path);
    if (outputs->json || lp_output_is_standard(outputs->result_path))
        lp_result_json_write(stdout, result);
    else if (!is_taken && outputs->text)
        fputs(outputs->text, stdout);
    else if (!is_taken)
        lp_report_write(stdout, lp_renderer_find("text"), result, 1, &options);
    fflush(stdout);
}

int lp_outputs_deliver(const struct lp_outputs *outputs, const struct lp_result *result)
{
    /* Files first: a closed or stalled standard output must not cost the result. */
    const char *result_path =
        lp_output_is_standard(outputs->result_path) ? NULL : outputs->result_path;
    struct lp_error result_error;
    struct lp_error html_error;
    LP_AUTO(lp_freep)
    char *kind = lp_file_kind_of_result(result->kind->name, result->origin.command);
    if (result_path && !outputs->result_kind &&
        lp_file_kind_check(result_path, kind, &result_error) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &result_error);
    int result_rc = result_path ? lp_result_json_save(result_path, result, &result_error) : 0;
    int html_rc = outputs->html_path ? lp_output_draw(outputs->html_path, lp_renderer_find("html"),
                                                      result, 1, &outputs->report, &html_error)
                                     : 0;

    print_result(outputs, result);
    lp_warnings_print(&result->warnings);
    if (result->error)
        print_labelled("longpole", result->error);
    if (result_rc < 0)
        print_labelled("longpole: the result was not saved", result_error.text);
    else if (result_path)
        print_labelled("result", result_path);
    if (html_rc < 0)
        print_labelled("longpole: the report was not saved", html_error.text);
    else if (outputs->html_path && !lp_output_is_standard(outputs->html_path))
        print_labelled("report", outputs->html_path);
    return status_of(result, result_rc == 0 && html_rc == 0);
}
