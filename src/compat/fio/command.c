#include "compat/fio/command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compat/fio/report.h"
#include "compat/fio/sections.h"
#include "run/measure.h"

#define JOB_FILE_BYTES_MAX ((size_t)16 << 20)

static const char *const terse_versions[] = {"3", NULL};

static const struct lp_flag flags[] = {
    {"name", .value = "NAME", .help = "Start a section. Job options before the first are global."},
    {"option", .value = "NAME=VALUE",
     .help = "A job option. Each is also a flag of its own, as in fio: --bs=4k, --time_based."},
    {"section", .value = "NAME",
     .help = "Run only this section of the job files. May be repeated."},
    {"output", .value = "FILE", .help = "Write fio's report here."},
    {"output-format", .value = "LIST",
     .help = "Any of normal, terse, json and json+, with commas."},
    {"minimal", .help = "The same as --output-format=terse."},
    {"append-terse", .help = "Add the terse report to the others."},
    {"terse-version", .value = "N", .choices = terse_versions,
     .help = "The terse report's version."},
    {"readonly", .help = "Refuse any job that would write."},
    {"parse-only", .help = "Check the options, and stop."},
    {"version", .help = "Print the version of fio that the reports follow."},
    {"result", .value = "FILE", .help = "Save longpole's own result too."},
    {"html", .value = "FILE", .help = "Save longpole's own report too."},
    {0},
};

#define IGNORED .help = "Ignored."

/* These concern fio's reports of progress and its own memory. */
static const struct lp_flag idle_flags[] = {
    {"eta", .value = "WHEN", IGNORED},
    {"eta-newline", .value = "TIME", IGNORED},
    {"eta-interval", .value = "TIME", IGNORED},
    {"alloc-size", .value = "SIZE", IGNORED},
    {"max-jobs", .value = "N", IGNORED},
    {"status-interval", .value = "TIME", IGNORED},
    {0},
};

static const struct lp_flag *find_flag(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(lp_command_fio.flags); i++)
        for (const struct lp_flag *flag = lp_command_fio.flags[i]; flag && flag->name; flag++)
            if (strcmp(flag->name, name) == 0)
                return flag;
    return NULL;
}

/* fio gives these no value unless "=" follows. */
static bool is_bare(const char *name)
{
    return lp_fio_options_index("time_based group_reporting thread norandommap stonewall "
                                "wait_for_previous new_group refill_buffers zero_buffers exitall "
                                "exitall_on_error bs_unaligned blocksize_unaligned verify_only "
                                "fixedbufs registerfiles hipri sqthread_poll userspace_reap "
                                "write_bw_log write_iops_log write_lat_log",
                                name) >= 0;
}

/* Gives a new word for the first of `words`, and says whether it took the second as its value. */
static char *respell(char *const *words, bool *out_took_next)
{
    const char *word = words[0];
    const char *rest = word + strspn(word, "-");
    LP_AUTO(lp_freep) char *name = lp_strndup(rest, strcspn(rest, "="));
    const struct lp_flag *flag = find_flag(name);
    *out_took_next = false;
    /* As in fio, the start of an option's name will do if no other has it. */
    LP_AUTO(lp_freep)
    char *whole =
        flag || lp_fio_options_find(name) ? lp_strdup(name) : lp_fio_options_complete(name);
    if (rest == word || !whole)
        return lp_strdup(word);
    *out_took_next =
        !strchr(rest, '=') && words[1] &&
        (flag ? flag->value != NULL : !is_bare(whole) && strncmp(words[1], "--", 2) != 0);
    return lp_format("--%s%s%s%s%s", flag ? "" : "option=", whole, rest + strlen(name),
                     *out_took_next ? "=" : "", *out_took_next ? words[1] : "");
}

struct lp_fio_words lp_fio_command_respell(int argc, char *const *argv)
{
    struct lp_fio_words words = {0};
    bool is_linked = argc > 0 && strcmp(basename(argv[0]), lp_command_fio.link) == 0;
    if (!is_linked && (argc < 2 || strcmp(argv[1], lp_command_fio.name) != 0))
        return words;
    words.items = lp_alloc_array((size_t)argc + 1, sizeof *words.items);
    for (int i = 0; i < argc; i++) {
        bool took_next = false;
        words.items[words.count++] = respell(argv + i, &took_next);
        i += took_next;
    }
    return words;
}

void lp_fio_words_done(struct lp_fio_words *words)
{
    lp_free_texts(words->items, words->count);
}

/* A line as text/ini.h has them; `value` is NULL for a bare option. */
static struct lp_node *new_line(enum lp_node_kind kind, const char *key, const char *value)
{
    LP_AUTO(lp_freep) char *location = lp_format("--%s", kind == LP_NODE_MAP ? "name" : key);
    struct lp_node *line = value ? lp_node_scalar(value, location) : lp_node_new(kind, location);
    line->key = lp_strdup(key);
    line->key_location = LP_TAKE(location);
    return line;
}

/* The options before the first --name, or else all from there on. */
static int add_options(const struct lp_arguments *arguments, bool global, struct lp_node *lines,
                       struct lp_warnings *warnings, struct lp_error *err)
{
    bool is_named = false;
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        bool is_name = strcmp(given->option->name, "name") == 0;
        is_named |= is_name;
        if (is_named == global)
            continue;
        if (is_name)
            lp_node_append(lines, new_line(LP_NODE_MAP, given->value, NULL));
        if (strcmp(given->option->name, "option") != 0)
            continue;
        const char *equals = strchr(given->value, '=');
        LP_AUTO(lp_freep) char *key = lp_strndup(given->value, strcspn(given->value, "="));
        struct lp_node *line = new_line(LP_NODE_NULL, key, equals ? equals + 1 : NULL);
        if (lp_fio_lines_expand(lp_node_append(lines, line), warnings, err) < 0)
            return -EINVAL;
    }
    return 0;
}

static bool is_chosen(const struct lp_arguments *arguments, const struct lp_node *header)
{
    bool has_choice = false;
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].option->name, "section") != 0)
            continue;
        has_choice = true;
        if (strcmp(arguments->given[i].value, header->key) == 0)
            return true;
    }
    return !has_choice || lp_fio_lines_is_global(header);
}

/* A file's sections wait for those of the files before it. */
static int add_file(const struct lp_arguments *arguments, size_t index, struct lp_node *lines,
                    struct lp_warnings *warnings, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_node_freep) struct lp_node *own = NULL;
    if (lp_input_read(arguments->operands[index], JOB_FILE_BYTES_MAX, &input, err) < 0 ||
        lp_fio_lines_read(&input, &own, warnings, err) < 0)
        return -EINVAL;
    bool keeps = true;
    bool must_wait = index > 0;
    for (size_t i = 0; i < own->count; i++) {
        const struct lp_node *line = own->items[i];
        bool is_header = line->kind == LP_NODE_MAP;
        keeps = is_header ? is_chosen(arguments, line) : keeps;
        if (!keeps)
            continue;
        lp_node_append(lines, lp_node_copy(line));
        if (is_header && must_wait && !lp_fio_lines_is_global(line)) {
            lp_node_append(lines, new_line(LP_NODE_NULL, "stonewall", NULL));
            must_wait = false;
        }
    }
    return 0;
}

/* The sections of the command line come first. Its global options hold for each file, and a
 * file's hold only for that file. */
static int gather_lines(const struct lp_arguments *arguments, struct lp_node *lines,
                        struct lp_warnings *warnings, struct lp_error *err)
{
    int rc = 0;
    for (size_t part = 0; rc == 0 && part <= arguments->operand_count; part++) {
        lp_node_append(lines, new_line(LP_NODE_MAP, LP_FIO_FRESH_GLOBAL, NULL));
        rc = add_options(arguments, true, lines, warnings, err);
        if (rc == 0)
            rc = part == 0 ? add_options(arguments, false, lines, warnings, err)
                           : add_file(arguments, part - 1, lines, warnings, err);
    }
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        bool is_found = strcmp(given->option->name, "section") != 0;
        for (size_t j = 0; !is_found && j < lines->count; j++)
            is_found = lines->items[j]->kind == LP_NODE_MAP &&
                       strcmp(lines->items[j]->key, given->value) == 0;
        if (!is_found)
            return lp_error_invalid(err, "--section: no job file has a section [%s]", given->value);
    }
    return rc;
}

/* In the order in which fio prints them. */
enum format {
    FORMAT_TERSE,
    FORMAT_JSON,
    FORMAT_JSON_PLUS,
    FORMAT_NORMAL,
    FORMAT_COUNT,
};

struct session {
    struct lp_measure measure;
    struct lp_warnings warnings;
    struct lp_fio_job job;
    bool formats[FORMAT_COUNT];
};

static void session_done(struct session *session)
{
    lp_warnings_done(&session->warnings);
    lp_fio_job_done(&session->job);
}

static int read_formats(const struct lp_arguments *arguments, bool formats[FORMAT_COUNT],
                        struct lp_error *err)
{
    const char *given = lp_arguments_value(arguments, "output-format");
    LP_AUTO(lp_freep)
    char *list = lp_strdup(given                                    ? given
                           : lp_arguments_has(arguments, "minimal") ? "terse"
                                                                    : "normal");
    for (char *rest = list, *word; (word = strsep(&rest, ","));) {
        int format = lp_fio_options_index("terse json json+ normal", word);
        if (format < 0)
            return lp_error_invalid(
                err, "--output-format: \"%s\" is not one of normal, terse, json, json+", word);
        formats[format] = true;
    }
    formats[FORMAT_TERSE] |= lp_arguments_has(arguments, "append-terse");
    return 0;
}

/* After the search for a latency_target, the last run at the depth that was found. */
static const struct lp_step *reported_step(const struct lp_load *load)
{
    const struct lp_step *step = load->steps;
    for (size_t i = 0; load->search.highest_held.text && i < load->step_count; i++)
        if (load->steps[i].broken_count == 0 &&
            strcmp(load->steps[i].values[0].text, load->search.highest_held.text) == 0)
            step = &load->steps[i];
    return step;
}

static void write_reports(FILE *out, const struct session *session, const struct lp_result *result)
{
    const struct lp_load *load = lp_load_of(result);
    if (load->step_count == 0)
        return;
    LP_AUTO(lp_fio_figures_done) struct lp_fio_figures figures;
    lp_fio_figures_init(&figures, &session->job, reported_step(load));
    figures.warnings = &result->warnings;
    figures.error = result->error ? EIO : 0;
    for (size_t i = 0; !figures.error && i < load->step_count; i++)
        figures.error = load->steps[i].partial ? EINTR : 0;
    if (session->formats[FORMAT_TERSE])
        lp_fio_report_terse(out, &figures);
    if (session->formats[FORMAT_JSON] || session->formats[FORMAT_JSON_PLUS])
        lp_fio_report_json(out, &figures, session->formats[FORMAT_JSON_PLUS]);
    if (session->formats[FORMAT_NORMAL])
        lp_fio_report_normal(out, &figures);
}

static int deliver(const struct lp_measure *measure, const struct lp_outputs *outputs,
                   const struct lp_result *result)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    const struct session *session = LP_CONTAINER(measure, struct session, measure);
    write_reports(out, session, result);
    fclose(out);

    const char *path = outputs->more[0].path;
    struct lp_error err;
    bool is_saved = path && lp_output_write(path, text, size, &err) == 0;
    struct lp_outputs own = *outputs;
    own.text = is_saved ? "" : text;
    /* The JSON has the warnings, and some of its readers take any other output for a failure. */
    struct lp_result shown = *result;
    if (size > 0 && !own.result_path && !own.html_path && !isatty(STDERR_FILENO) &&
        (session->formats[FORMAT_JSON] || session->formats[FORMAT_JSON_PLUS]))
        shown.warnings = (struct lp_warnings){0};
    int status = lp_outputs_deliver(&own, &shown);
    const struct lp_load *load = lp_load_of(result);
    for (size_t i = 0; load->step_count == 1 && i < load->steps->broken_count; i++) {
        struct lp_error broken;
        lp_error_write(&broken, 0, "%s", load->steps->broken_limits[i]);
        lp_command_fail(status, &broken);
    }
    return path && !is_saved ? lp_command_fail(LP_EXIT_INCOMPLETE, &err) : status;
}

/* The report is written by deliver(); naming this holds the plan to one step. */
static void write_nothing(FILE *out, const struct lp_plan *plan, const struct lp_step *step)
{
    (void)out, (void)plan, (void)step;
}

static int run(const struct lp_arguments *arguments)
{
    if (lp_arguments_has(arguments, "version")) {
        puts(LP_FIO_VERSION);
        return LP_EXIT_OK;
    }
    struct lp_error err;
    LP_AUTO(session_done) struct session session = {0};
    LP_AUTO(lp_node_freep) struct lp_node *lines = lp_node_new(LP_NODE_LIST, "fio");
    enum lp_fio_files files =
        lp_arguments_has(arguments, "readonly") ? LP_FIO_FILES_READ_ONLY : LP_FIO_FILES_KEPT;
    if (read_formats(arguments, session.formats, &err) < 0 ||
        gather_lines(arguments, lines, &session.warnings, &err) < 0 ||
        lp_fio_job_translate(LP_TAKE(lines), files, &session.job, &session.warnings, &err) < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);
    if (lp_arguments_has(arguments, "parse-only")) {
        lp_warnings_print(&session.warnings);
        return LP_EXIT_OK;
    }

    const struct lp_outputs outputs = {
        .result_path = lp_arguments_value(arguments, "result"),
        .html_path = lp_arguments_value(arguments, "html"),
        .more = {{"--output", lp_arguments_value(arguments, "output")}},
    };
    session.measure = (struct lp_measure){
        .document = session.job.plan,
        .warnings = &session.warnings,
        .write_step = session.job.target_percent > 0 ? NULL : write_nothing,
        .own_output = outputs.more[0].path,
        .judges_nothing = !lp_arguments_has(arguments, "set") && session.job.target_percent == 0 &&
                          !session.job.has_limits,
        .hides_progress = true,
        .outputs = &outputs,
        .deliver = deliver};
    return lp_measure(arguments, &session.measure);
}

const struct lp_command lp_command_fio = {
    .name = "fio",
    .link = "fio",
    .summary = "Stand in for fio: its options, job files and reports",
    .about = "Files that it makes are kept and used again. Writing to a device, or to a file that "
             "longpole did not make, needs --destroy.",
    .operands = "[JOBFILE]...",
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_measure_flags, lp_monitor_flags, idle_flags},
    .example = "longpole fio --section reads --output-format json jobs.fio",
    .run = run,
};
