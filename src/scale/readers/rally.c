/* The output of `rally task results` or of `rally task report --json`. */
#include <stdlib.h>

#include "scale/readers/calls.h"
#include "scale/readers/reading.h"
#include "text/format.h"
#include "text/json/pull.h"
#include "text/json/sniff.h"
#include "text/number.h"

struct iteration {
    int64_t start_ns;
    size_t first, end; /* Its calls. */
};

struct workload {
    char *scenario;
    double setting; /* The value of the one that --scale names. */
    struct iteration *iterations;
    size_t count;
};

struct rally {
    struct lp_timings_reading *reading;
    struct lp_pull pull;
    const char *setting;          /* NULL where the scale is the iteration. */
    struct lp_interner scenarios; /* With the number of workloads that each has had. */
    uint32_t *workloads;
    size_t scenario_count;
};

static void rally_done(struct rally *rally)
{
    lp_pull_done(&rally->pull);
    lp_interner_done(&rally->scenarios);
    free(rally->workloads);
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_slice head = sample->text;
    return lp_json_sniff_key(head, "result/atomic_actions") || lp_json_sniff_key(head, "key/kw") ||
           lp_json_sniff_key(head, "tasks/subtasks") ||
           lp_json_sniff_key(head, "info/rally_version");
}

static bool read_instant(struct lp_pull *pull, int64_t *out_ns)
{
    struct lp_slice text;
    return lp_pull_text(pull, &text) && lp_number_parse_scaled(text, 9, out_ns);
}

/* "nova.boot_server (2)" is the second call of "nova.boot_server". */
static struct lp_slice without_repeat(struct lp_slice name)
{
    if (name.size == 0 || name.data[name.size - 1] != ')')
        return name;
    size_t at = name.size - 1;
    while (at > 0 && lp_is_digit(name.data[at - 1]))
        at--;
    if (at > 2 && at < name.size - 1 && memcmp(name.data + at - 2, " (", 2) == 0)
        name.size = at - 2;
    return name;
}

static void read_actions(struct rally *rally, uint32_t parent);

static void read_action(struct rally *rally, uint32_t parent)
{
    struct lp_pull *pull = &rally->pull;
    struct lp_calls *calls = rally->reading->calls;
    lp_calls_add(rally->reading, lp_slice_of("action"), lp_pull_line(pull))->parent = parent;
    uint32_t index = lp_calls_last(calls);
    int64_t times_ns[2] = {0};
    int known = 0;
    bool failed = false;
    struct lp_slice key;
    struct lp_slice text;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "name") && lp_pull_text(pull, &text))
            calls->items[index].name = lp_interner_add(&calls->names, text);
        else if (lp_slice_is(key, "started_at") || lp_slice_is(key, "finished_at"))
            known += read_instant(pull, &times_ns[key.data[0] == 'f']);
        else if (lp_slice_is(key, "failed"))
            lp_pull_bool(pull, &failed);
        else if (lp_slice_is(key, "children"))
            read_actions(rally, index);
    }
    struct lp_call *call = &calls->items[index];
    call->start_ns = times_ns[0];
    call->placed = true;
    call->seconds = known == 2 ? lp_call_seconds(times_ns[0], times_ns[1]) : NAN;
    call->fault = failed && !rally->reading->options->keep_failed ? lp_call_failed : NULL;
}

/* A list of nested actions or, in the older shape, a map from name to seconds. */
static void read_actions(struct rally *rally, uint32_t parent)
{
    struct lp_pull *pull = &rally->pull;
    if (lp_pull_peek(pull) == LP_PULL_ARRAY) {
        for (lp_pull_array(pull); lp_pull_item(pull);)
            read_action(rally, parent);
        return;
    }
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        struct lp_call *call =
            lp_calls_add(rally->reading, without_repeat(key), lp_pull_line(pull));
        call->parent = parent;
        lp_pull_double(pull, &call->seconds);
    }
}

static bool read_is_filled(struct lp_pull *pull)
{
    if (!lp_pull_array(pull) || !lp_pull_item(pull))
        return false;
    lp_pull_leave(pull);
    return true;
}

static void read_iteration(struct rally *rally, struct iteration *iteration)
{
    struct lp_pull *pull = &rally->pull;
    struct lp_calls *calls = rally->reading->calls;
    uint64_t line = lp_pull_line(pull);
    double duration_s = NAN;
    bool failed = false;
    iteration->first = calls->count;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "timestamp"))
            read_instant(pull, &iteration->start_ns);
        else if (lp_slice_is(key, "duration"))
            lp_pull_double(pull, &duration_s);
        else if (lp_slice_is(key, "error"))
            failed = read_is_filled(pull) && !rally->reading->options->keep_failed;
        else if (lp_slice_is(key, "atomic_actions"))
            read_actions(rally, LP_NO_CALL);
    }
    if (calls->count == iteration->first)
        lp_calls_add(rally->reading, lp_slice_of("iteration"), line)->seconds = duration_s;
    iteration->end = calls->count;
    for (size_t i = iteration->first; i < iteration->end; i++) {
        if (failed)
            calls->items[i].fault = lp_call_failed;
        if (!calls->items[i].placed)
            calls->items[i].start_ns = iteration->start_ns;
    }
}

/* Looks through a map of settings, at any depth, for the one that is the scale. The scenario's name
 * is "name" in the older shape's `key`, and the only key of the newer one's `scenario`. */
static void read_settings(struct rally *rally, struct workload *workload, bool is_key,
                          bool is_scenario)
{
    struct lp_pull *pull = &rally->pull;
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        struct lp_slice name = key;
        if (!workload->scenario &&
            (is_scenario || (is_key && lp_slice_is(key, "name") && lp_pull_text(pull, &name))))
            workload->scenario = lp_strndup(name.data, name.size);
        if (lp_pull_peek(pull) == LP_PULL_OBJECT)
            read_settings(rally, workload, false, false);
        else if (rally->setting && isnan(workload->setting) && lp_slice_is(key, rally->setting))
            lp_pull_double(pull, &workload->setting);
    }
}

static int by_start(const void *left, const void *right)
{
    const struct iteration *a = left;
    const struct iteration *b = right;
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

/* Each workload starts from an empty cloud and may have other settings, so its iterations are not
 * pooled with an earlier one's. */
static uint32_t count_workload(struct rally *rally, const char *scenario)
{
    uint32_t number = lp_interner_add(&rally->scenarios, lp_slice_of(scenario));
    if (number == rally->scenario_count)
        *LP_APPEND(rally->workloads, rally->scenario_count) = 0;
    return ++rally->workloads[number];
}

static void finish_workload(struct rally *rally, const struct workload *workload)
{
    const struct lp_timings_reading *reading = rally->reading;
    struct lp_calls *calls = reading->calls;
    const char *scenario = workload->scenario ? workload->scenario : "workload";
    bool by_iteration = reading->options->scale_from == LP_SCALE_FROM_FIELD && !rally->setting;
    uint32_t repeat = rally->setting ? 1 : count_workload(rally, scenario);
    uint32_t owner = lp_interner_add(&calls->names, lp_slice_of(scenario));
    qsort(workload->iterations, workload->count, sizeof(*workload->iterations), by_start);
    for (size_t i = 0; i < workload->count; i++) {
        for (size_t j = workload->iterations[i].first; j < workload->iterations[i].end; j++) {
            struct lp_call *call = &calls->items[j];
            if (call->parent != LP_NO_CALL)
                continue;
            call->owner = owner;
            call->scale = rally->setting ? workload->setting : (double)(i + 1);
            if (repeat == 1)
                continue;
            LP_AUTO(lp_freep)
            char *name = lp_format("%s #%u", lp_interner_text(&calls->names, call->name), repeat);
            call->name = lp_interner_add(&calls->names, lp_slice_of(name));
        }
    }
    if (by_iteration && strstr(scenario, "delete"))
        lp_warnings_add(reading->warnings, "scale_assumed",
                        "%s: %s deletes what it creates, so nothing piles up: the iteration, which "
                        "is taken as the scale, then shows only change over time",
                        reading->name, scenario);
}

/* A workload, or a task or subtask that holds some. */
static void read_group(struct rally *rally)
{
    struct lp_pull *pull = &rally->pull;
    struct workload workload = {.setting = NAN};
    struct lp_slice key;
    for (bool in = lp_pull_object(pull); in && lp_pull_key(pull, &key);) {
        if (lp_slice_is(key, "tasks") || lp_slice_is(key, "subtasks") ||
            lp_slice_is(key, "workloads")) {
            for (bool open = lp_pull_array(pull); open && lp_pull_item(pull);)
                read_group(rally);
        } else if (lp_slice_is(key, "result") || lp_slice_is(key, "data")) {
            for (bool open = lp_pull_array(pull); open && lp_pull_item(pull);)
                read_iteration(rally, LP_APPEND(workload.iterations, workload.count));
        } else if (lp_slice_is(key, "key") || lp_slice_is(key, "scenario") ||
                   lp_slice_is(key, "runner") || lp_slice_is(key, "contexts")) {
            read_settings(rally, &workload, key.data[0] == 'k', key.data[0] == 's');
        }
    }
    if (workload.count > 0)
        finish_workload(rally, &workload);
    free(workload.scenario);
    free(workload.iterations);
}

static int read_timings_file(struct lp_timings_reading *reading, struct lp_error *err)
{
    const char *field = reading->options->scale_field;
    LP_AUTO(rally_done)
    struct rally rally = {
        .reading = reading,
        .pull = lp_pull_start(reading->stream, err),
        .setting = field && strcmp(field, "iteration") != 0 ? field : NULL,
    };
    while (lp_pull_record(&rally.pull))
        read_group(&rally);
    if (!field)
        lp_reading_name_scale(reading, "iterations");
    return rally.pull.rc;
}

const struct lp_file_format lp_rally_format = {
    .name = "rally",
    .sniff = sniff,
    .read_timings = read_timings_file,
};
