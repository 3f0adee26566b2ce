#include "result/hyperfine.h"

#include <math.h>
#include <stdlib.h>

#include "result/fields.h"
#include "text/json/sniff.h"

void lp_hyperfine_done(struct lp_hyperfine *file)
{
    for (size_t i = 0; i < file->count; i++) {
        free(file->commands[i].name);
        lp_node_free(file->commands[i].parameters);
        free(file->commands[i].times_s);
    }
    free(file->commands);
    *file = (struct lp_hyperfine){0};
}

bool lp_hyperfine_sniff(const struct lp_file_format_sample *sample)
{
    return lp_json_sniff_key(sample->text, "results/command");
}

static void read_command(struct lp_cursor at, const char *file, struct lp_hyperfine_command *out)
{
    out->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "command")));
    json_t *parameters = lp_cursor_field(at, "parameters").value;
    out->parameters = json_is_object(parameters) ? lp_json_to_node(parameters, file)
                                                 : lp_node_new(LP_NODE_MAP, file);
    const struct lp_cursor times = lp_cursor_field(at, "times");
    for (size_t i = 0; i < lp_json_field_length(times); i++)
        *LP_APPEND(out->times_s, out->time_count) = lp_cursor_double(lp_cursor_item(times, i));
    if (out->time_count == 0) {
        const struct lp_cursor median = lp_cursor_field(at, "median");
        *LP_APPEND(out->times_s, out->time_count) =
            lp_cursor_double(lp_cursor_has(median) ? median : lp_cursor_field(at, "mean"));
    }
    out->cpu_s = lp_cursor_double_or_nan(lp_cursor_field(at, "user")) +
                 lp_cursor_double_or_nan(lp_cursor_field(at, "system"));
    out->peak_bytes = NAN;
    const struct lp_cursor peaks = lp_cursor_field(at, "memory_usage_byte");
    for (size_t i = 0; i < lp_json_field_length(peaks); i++)
        out->peak_bytes = fmax(out->peak_bytes, lp_cursor_double(lp_cursor_item(peaks, i)));
    /* A run that a signal ended has null. */
    const struct lp_cursor codes = lp_cursor_field(at, "exit_codes");
    for (size_t i = 0; i < lp_json_field_length(codes); i++)
        out->failed_count += lp_json_field_double(lp_cursor_item(codes, i)) != 0;
}

int lp_hyperfine_read(const struct lp_input *input, struct lp_hyperfine *out, struct lp_error *err)
{
    json_auto_t *root = NULL;
    int rc = lp_json_parse(input, &root, err);
    if (rc < 0)
        return rc;
    struct lp_json_reading reading = {.err = err};
    const struct lp_cursor results =
        lp_cursor_field((struct lp_cursor){.value = root, .reading = &reading}, "results");
    for (size_t i = 0; i < lp_cursor_length(results); i++)
        read_command(lp_cursor_item(results, i), input->name, LP_APPEND(out->commands, out->count));
    return reading.rc < 0 ? lp_error_wrap(err, reading.rc, "%s", input->name) : 0;
}
