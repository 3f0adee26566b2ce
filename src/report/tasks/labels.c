#include "report/tasks/labels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/view/figure.h"
#include "report/view/words.h"

struct lp_label lp_task_duration_label(double seconds)
{
    return seconds == 0 ? (struct lp_label){"0 s"}
                        : lp_units_round(seconds * 1e9, LP_UNIT_DURATION);
}

struct lp_label lp_task_count_label(uint64_t count)
{
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct lp_label label = {0};
    for (int i = 0, at = 0; i < size; i++) {
        if (i > 0 && (size - i) % 3 == 0)
            label.text[at++] = ',';
        label.text[at++] = digits[i];
    }
    return label;
}

struct lp_label lp_task_share_label(double share)
{
    return lp_units_round(share, LP_UNIT_FRACTION);
}

struct lp_label lp_task_ratio_label(double ratio)
{
    struct lp_label label = {"-"};
    if (isfinite(ratio))
        snprintf(label.text, sizeof label.text, fabs(ratio) < 100 ? "%.2f" : "%.4g", ratio);
    return label;
}

struct lp_label lp_task_time_label(const struct lp_tasks *tasks, double at_s)
{
    if (tasks->calendar)
        return lp_quantity_label(at_s, LP_QUANTITY_TIME);
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "%s%.30s", at_s >= 0 ? "+" : "",
             lp_task_duration_label(at_s).text);
    return label;
}

struct lp_column *lp_task_put_duration(struct lp_table *table, const char *column, double seconds)
{
    struct lp_column *put =
        seconds == 0 ? lp_table_put_text(table, column, "0 s")
                     : lp_table_put_number(table, column, seconds * 1e9, LP_QUANTITY_DURATION);
    put->numeric = true;
    return put;
}

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

struct lp_task_name lp_task_short_name(const char *name, size_t width)
{
    struct lp_task_name out;
    const size_t size = strlen(name);
    if (size < sizeof out.text && lp_words_width(name, size) <= width) {
        memcpy(out.text, name, size + 1);
        return out;
    }
    size_t head = (width - 2) / 2;
    size_t tail = size - (width - 2 - head);
    while (head > 0 && continues_character(name[head]))
        head--;
    while (continues_character(name[tail]))
        tail++;
    snprintf(out.text, sizeof out.text, "%.*s..%s", (int)head, name, name + tail);
    return out;
}
