#include "scale/grow/output.h"

#include "scale/readers/calls.h"
#include "scale/readers/log/log.h"

enum {
    VALUE_BYTES_MAX = 64 << 10,
    LAST_LINES = 5,
    LAST_BYTES = 1000,
};

struct stream {
    const struct lp_process_outcome *outcome;
    bool is_error;
    int64_t start_ns;
};

static int64_t arrival(size_t size, const void *context)
{
    const struct stream *stream = context;
    const struct lp_process_outcome *outcome = stream->outcome;
    size_t low = 0;
    size_t high = outcome->mark_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct lp_process_mark *mark = &outcome->marks[middle];
        if ((stream->is_error ? mark->err_size : mark->out_size) >= size)
            high = middle;
        else
            low = middle + 1;
    }
    return stream->start_ns +
           (int64_t)(low < outcome->mark_count ? outcome->marks[low].ns : outcome->wall_ns);
}

bool lp_grow_output_read_calls(const struct lp_process_outcome *outcome,
                               struct lp_timings_reading *reading, uint32_t call)
{
    struct lp_calls *calls = reading->calls;
    const struct lp_slice texts[] = {{outcome->out, outcome->out_size},
                                     {outcome->err, outcome->err_size}};
    bool by_arrival = false;
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        const struct stream stream = {outcome, i == 1, calls->items[call].start_ns};
        if (lp_log_is_instrument_line(texts[i]))
            by_arrival |= lp_log_read_output(reading, texts[i], call, arrival, &stream);
    }
    return by_arrival;
}

int lp_grow_output_value(const struct lp_process_outcome *outcome, char **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *kept = lp_alloc(outcome->out_size + 1);
    size_t size = 0;
    for (struct lp_slice rest = {outcome->out, outcome->out_size}; rest.size > 0;) {
        const char *end = memchr(rest.data, '\n', rest.size);
        const struct lp_slice line = {rest.data, end ? (size_t)(end + 1 - rest.data) : rest.size};
        if (!lp_log_is_instrument_line(line)) {
            memcpy(kept + size, line.data, line.size);
            size += line.size;
        }
        rest = lp_slice_after(rest, line.size);
    }
    const struct lp_slice value = lp_slice_trim((struct lp_slice){kept, size});
    if (value.size == 0)
        return lp_error_set(err, -EIO, "it printed nothing to save");
    if (value.size > VALUE_BYTES_MAX || memchr(value.data, '\0', value.size))
        return lp_error_set(err, -EIO, "what it printed is not text of at most 64 KiB, to save");
    *out = lp_strndup(value.data, value.size);
    return 0;
}

char *lp_grow_output_last_words(const struct lp_process_outcome *outcome)
{
    const struct lp_slice text = lp_slice_trim((struct lp_slice){outcome->err, outcome->err_size});
    size_t start = text.size;
    for (int lines = 0; start > 0 && text.size - start < LAST_BYTES; start--)
        if (text.data[start - 1] == '\n' && ++lines == LAST_LINES)
            break;
    return text.size > 0 ? lp_strndup(text.data + start, text.size - start) : NULL;
}
