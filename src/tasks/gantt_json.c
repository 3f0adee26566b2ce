#include "tasks/gantt_json.h"

#include <stdlib.h>

#include "result/fields.h"
#include "text/digits.h"

#define BARS_A_LINE 200
#define NUMBERS 6
#define MOST_MS INT64_C(10000000000000)

/* With a space after it. */
static char *put_bar(char *out, const struct lp_gantt_bar *bar, int64_t last_ms)
{
    const int64_t numbers[NUMBERS] = {bar->ready_ms - last_ms,
                                      bar->start_ms - bar->ready_ms,
                                      bar->finish_ms - bar->start_ms,
                                      bar->pool,
                                      bar->row,
                                      bar->critical};
    for (int i = 0; i < NUMBERS; i++) {
        out = lp_digits_put(out, numbers[i]);
        *out++ = i + 1 < NUMBERS ? ',' : ' ';
    }
    return out;
}

json_t *lp_gantt_json(const struct lp_gantt *gantt)
{
    json_t *lines = json_array();
    int64_t last_ms = 0;
    for (size_t first = 0; first < gantt->bar_count; first += BARS_A_LINE) {
        char text[BARS_A_LINE * NUMBERS * (LP_DIGITS_MOST + 1)];
        char *end = text;
        for (size_t i = first; i < LP_MIN(first + BARS_A_LINE, gantt->bar_count); i++) {
            end = put_bar(end, &gantt->bars[i], last_ms);
            last_ms = gantt->bars[i].ready_ms;
        }
        end[-1] = '\0';
        json_array_append_new(lines, lp_json_string(text));
    }
    json_t *object = json_object();
    lp_json_put(object, "tasks", lp_json_integer(gantt->tasks));
    lp_json_put(object, "bars", lines);
    return object;
}

/* Gives what follows the bar, or NULL if there is none. */
static const char *read_bar(const char *text, struct lp_tasks *tasks)
{
    int64_t numbers[NUMBERS];
    for (int i = 0; i < NUMBERS; i++) {
        char *end = NULL;
        numbers[i] = strtoll(text, &end, 10);
        bool parted = i + 1 < NUMBERS ? *end == ',' : *end == ' ' || *end == '\0';
        if (end == text || !parted || numbers[i] < (i == 0 ? -MOST_MS : -1) || numbers[i] > MOST_MS)
            return NULL;
        text = end + (*end != '\0');
    }
    struct lp_gantt *gantt = &tasks->gantt;
    int64_t last_ms = gantt->bar_count > 0 ? gantt->bars[gantt->bar_count - 1].ready_ms : 0;
    int64_t ready_ms = last_ms + numbers[0];
    if (llabs(ready_ms) > MOST_MS || numbers[1] < 0 || numbers[2] < 0 ||
        numbers[3] >= (int64_t)tasks->pool_count || numbers[4] >= (int64_t)tasks->row_count)
        return NULL;
    *LP_APPEND(gantt->bars, gantt->bar_count) = (struct lp_gantt_bar){
        .ready_ms = ready_ms,
        .start_ms = ready_ms + numbers[1],
        .finish_ms = ready_ms + numbers[1] + numbers[2],
        .pool = (int32_t)numbers[3],
        .row = (int32_t)numbers[4],
        .critical = numbers[5] == 1,
    };
    return text;
}

void lp_gantt_json_read(struct lp_cursor at, struct lp_tasks *tasks)
{
    tasks->gantt.tasks = lp_cursor_integer_or(lp_cursor_field(at, "tasks"), INT64_MAX, 0);
    struct lp_cursor lines = lp_cursor_field(at, "bars");
    for (size_t i = 0; i < lp_json_field_length(lines); i++) {
        struct lp_cursor line = lp_cursor_item(lines, i);
        const char *text = lp_cursor_text(line);
        while (text && *text)
            text = read_bar(text, tasks);
        if (!text)
            lp_cursor_fail(line, "is not a line of bars");
    }
}
