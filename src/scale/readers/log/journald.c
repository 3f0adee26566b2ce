#include "scale/readers/log/journald.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/memory.h"
#include "text/lines.h"
#include "text/number.h"

bool lp_log_is_journal_record(struct lp_slice text)
{
    return lp_slice_starts(text, "{") &&
           lp_slice_contains(lp_lines_take(&text), "\"__REALTIME_TIMESTAMP\"");
}

static const char *text_or(const json_t *record, const char *key, const char *otherwise)
{
    const char *text = json_string_value(json_object_get(record, key));
    return text ? text : otherwise;
}

/* The sender's stamp, where there is one, is nearer the event than the journal's. */
static void put_prefix(FILE *out, const json_t *record)
{
    const char *stamp =
        text_or(record, "_SOURCE_REALTIME_TIMESTAMP", text_or(record, "__REALTIME_TIMESTAMP", ""));
    int64_t us = 0;
    if (lp_number_parse_integer(lp_slice_of(stamp), &us) && us >= 0)
        fprintf(out, "%" PRId64 ".%06" PRId64 " ", us / 1000000, us % 1000000);
    fprintf(out, "%s unit[%s]: ", text_or(record, "_HOSTNAME", "host"),
            text_or(record, "_PID", ""));
}

/* A message with colour codes, or anything else unprintable, is a list of its bytes. */
static void put_message(FILE *out, const json_t *record)
{
    const json_t *bytes = json_object_get(record, "MESSAGE");
    fputs(text_or(record, "MESSAGE", ""), out);
    for (size_t i = 0; i < json_array_size(bytes); i++) {
        json_int_t byte = json_integer_value(json_array_get(bytes, i));
        fputc(byte > 0 && byte < 256 ? (int)byte : ' ', out);
    }
}

int lp_log_journal_line(struct lp_slice *line, char **buffer, struct lp_error *err)
{
    json_t *record = json_loadb(line->data, line->size, 0, NULL);
    if (!record)
        return lp_error_invalid(err, "this journal record is cut short, or is not JSON");
    free(LP_TAKE(*buffer));
    size_t size = 0;
    FILE *out = lp_memory_stream(buffer, &size);
    put_prefix(out, record);
    put_message(out, record);
    fclose(out);
    json_decref(record);
    *line = (struct lp_slice){*buffer, size};
    return 0;
}
