#include "load/load_json_fleet.h"

#include <math.h>

#include "base/clock.h"
#include "load/tail.h"
#include "result/fields.h"
#include "result/histogram_json.h"

#define OWNERS_LISTED 10

static json_t *intervals_json(const struct lp_timeline *timeline)
{
    json_t *list = json_array();
    for (size_t i = 0; i < timeline->count; i++) {
        json_t *object = json_object();
        lp_json_put(object, "start_s", lp_json_double(lp_seconds(i * timeline->length_ns)));
        lp_json_put(object, "length_s", lp_json_double(lp_seconds(timeline->length_ns)));
        lp_json_put(object, "errors", lp_json_integer(timeline->items[i].errors));
        lp_json_put(object, "latency", lp_histogram_json(&timeline->items[i].latency));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *owners_json(const struct lp_tail *tail)
{
    json_t *list = json_array();
    for (size_t i = 0; i < LP_MIN(tail->count, OWNERS_LISTED) && tail->owners[i].in_tail; i++) {
        const struct lp_tail_owner *owner = &tail->owners[i];
        json_t *object = json_object();
        lp_json_put(object, "name", lp_json_string(owner->name));
        lp_json_put(object, "samples", lp_json_integer(owner->in_tail));
        lp_json_put(object, "share", lp_json_double(owner->share));
        lp_json_put(object, "fair_share", lp_json_double(owner->fair_share));
        lp_json_put(object, "stands_out", json_boolean(owner->stands_out));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *tail_json(const struct lp_row *row)
{
    LP_AUTO(lp_tail_done) struct lp_tail agents = lp_tail_find(&row, 1, LP_TAIL_BY_AGENT);
    LP_AUTO(lp_tail_done) struct lp_tail hosts = lp_tail_find(&row, 1, LP_TAIL_BY_HOST);
    if (agents.samples == 0)
        return json_null();
    json_t *object = json_object();
    lp_json_put(object, "from_ns", lp_json_integer(agents.from_ns));
    lp_json_put(object, "samples", lp_json_integer(agents.samples));
    lp_json_put(object, "agents", owners_json(&agents));
    lp_json_put(object, "hosts", owners_json(&hosts));
    return object;
}

void lp_load_json_write_row_extras(json_t *object, const struct lp_row *row)
{
    if (row->source_count > 0 && row->sources->host)
        lp_json_put(object, "tail", tail_json(row));
    if (row->timeline.count > 0)
        lp_json_put(object, "intervals", intervals_json(&row->timeline));
}

void lp_load_json_read_timeline(struct lp_cursor row, struct lp_timeline *timeline)
{
    struct lp_cursor list = lp_cursor_field(row, "intervals");
    if (lp_cursor_has(list) && lp_cursor_length(list) > LP_TIMELINE_MAX)
        lp_cursor_fail(list, "a row has at most %d intervals", LP_TIMELINE_MAX);
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        double length_s = lp_cursor_double(lp_cursor_field(at, "length_s"));
        double start_s = lp_cursor_double(lp_cursor_field(at, "start_s"));
        uint64_t length_ns = length_s < 1e8 ? (uint64_t)round(length_s * 1e9) : 0;
        if (length_ns == 0 || (i > 0 && length_ns != timeline->length_ns) ||
            fabs(start_s - (double)i * length_s) > length_s / 1000) {
            lp_cursor_fail(at, "intervals are of one length, and follow each other from 0");
            return;
        }
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
        lp_histogram_json_read(lp_cursor_field(at, "latency"), &latency);
        timeline->length_ns = length_ns;
        lp_timeline_add(timeline, i * length_ns,
                        lp_cursor_integer(lp_cursor_field(at, "errors"), INT64_MAX), &latency);
    }
}

static json_t *ns_json(double ns)
{
    return isnan(ns) ? json_null() : lp_json_integer((uint64_t)round(ns));
}

static double read_ns(struct lp_cursor at)
{
    return lp_cursor_has(at) ? (double)lp_cursor_integer(at, UINT64_C(1) << 62) : NAN;
}

void lp_load_json_write_roll(json_t *agents, const struct lp_agents *roll)
{
    if (roll->count == 0)
        return;
    json_t *missing = json_array();
    json_t *list = json_array();
    for (const struct lp_agent_status *at = roll->entries; at < roll->entries + roll->count; at++) {
        json_t *object = json_object();
        lp_json_put(object, "name", lp_json_string(at->name));
        lp_json_put(object, "host", lp_json_string(at->host));
        lp_json_put(object, "late_ns", ns_json(at->late_ns));
        lp_json_put(object, "clock_error_ns", ns_json(at->clock_error_ns));
        lp_json_put(object, "fault", lp_json_string(at->fault));
        json_array_append_new(list, object);
        if (at->fault)
            json_array_append_new(missing, lp_json_string(at->name));
    }
    lp_json_put(agents, "missing", missing);
    lp_json_put(agents, "start_skew_ns", ns_json(lp_agents_skew_ns(roll)));
    lp_json_put(agents, "clock_error_ns", ns_json(lp_agents_clock_error_ns(roll)));
    lp_json_put(agents, "roll", list);
}

void lp_load_json_read_roll(struct lp_cursor agents, struct lp_agents *roll)
{
    struct lp_cursor list = lp_cursor_field(agents, "roll");
    for (size_t i = 0; i < lp_json_field_length(list); i++) {
        struct lp_cursor at = lp_cursor_item(list, i);
        struct lp_agent_status *entry = LP_APPEND(roll->entries, roll->count);
        entry->name = lp_strdup(lp_cursor_text(lp_cursor_field(at, "name")));
        entry->host = lp_cursor_copy_or_null(lp_cursor_field(at, "host"));
        entry->fault = lp_cursor_copy_or_null(lp_cursor_field(at, "fault"));
        entry->late_ns = read_ns(lp_cursor_field(at, "late_ns"));
        entry->clock_error_ns = read_ns(lp_cursor_field(at, "clock_error_ns"));
    }
}
