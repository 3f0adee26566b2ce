#include "tasks/flags.h"

#include <math.h>
#include <stdlib.h>

#include "command/flag_values.h"
#include "text/number.h"
#include "text/timestamp.h"

#define MINUTE_NS INT64_C(60000000000)
#define LONGEST_NS 1e18

const struct lp_flag lp_tasks_flags[] = {
    {"threshold", .value = "TIME",
     .help = "Count waits over this; repeat it. Default: 10m, 1h, 8h."},
    {"by", .value = "WHAT",
     .help = "Break waits down by pool, hour, day, priority, group, grouped, version, kind (patch "
             "or mainline), name, status, host, attempt or a column of the input; repeat it."},
    {"from", .value = "TIME", .help = "Only tasks scheduled at or after this date or second."},
    {"to", .value = "TIME", .help = "Only tasks scheduled before this."},
    {"pool", .value = "NAME", .help = "Only this pool; repeat it. Names may hold * and ?."},
    {"version", .value = "ID", .help = "Only this version; repeat it."},
    {"exclude-group", .value = "NAME",
     .help = "Leave this task group out of the waits; repeat it."},
    {"exclude-groups", .help = "Leave every task group out of the waits."},
    {"compare", .value = "SIDE",
     .help = "Given twice, compares two of: a pool, FROM..TO, version:ID."},
    {"what-if", .value = "CHANGE",
     .help = "Replay with hosts:POOL=200 (or +50, -10, 2x), or task:NAME=2x (as fast; or 90s, "
             "-30s). Join changes with ';'; repeat it."},
    {"workflow", .value = "FILE", .help = "A GitHub workflow, for its jobs' needs; repeat it."},
    {"no-implied-edges", .help = "Add no edges for generated tasks and task groups."},
    {"stated-ready", .help = "Start each wait no earlier than the input says the task was ready."},
    {"interval", .value = "TIME",
     .help = "Of the charts over time, in whole minutes. Default: 5m."},
    {"per-task", .value = "FILE", .help = "Write every task's wait and slack as CSV."},
    {"max-versions", .value = "N", .help = "List only the worst N in the result. Default: 10k."},
    {"max-tasks", .value = "N", .help = "List only N tasks in the result. Default: 5k."},
    {0},
};

static int read_duration(const char *text, int64_t *out_ns, struct lp_error *err)
{
    double ns = 0;
    int rc = lp_flag_time_read(text, &ns, err);
    if (rc == 0 && ns > LONGEST_NS)
        rc = lp_error_invalid(err, "%s is too long", text);
    if (rc == 0)
        *out_ns = llround(ns);
    return rc;
}

static int read_time(const char *text, int64_t *out_ns, struct lp_error *err)
{
    struct lp_timestamp stamp;
    if (lp_timestamp_parse_number(lp_slice_of(text), out_ns))
        return 0;
    if (lp_timestamp_parse(lp_slice_of(text), LP_DATE_ORDER_AUTO, &stamp) && stamp.has_year &&
        !stamp.ambiguous) {
        *out_ns = stamp.ns;
        return 0;
    }
    if (read_duration(text, out_ns, err) == 0)
        return 0;
    return lp_error_invalid(err, "\"%s\" is not a time such as 2024-03-05, 2024-03-05T14:00 or 90m",
                            text);
}

static void add_pattern(struct lp_task_patterns *patterns, const char *pattern)
{
    *LP_APPEND(patterns->items, patterns->count) = pattern;
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int read_side(const char *text, struct lp_task_filter *side, struct lp_error *err)
{
    *side = lp_task_filter_all();
    side->text = text;
    const char *dots = strstr(text, "..");
    if (after(text, "version:")) {
        add_pattern(&side->versions, after(text, "version:"));
    } else if (after(text, "pool:") || !dots) {
        add_pattern(&side->pools, after(text, "pool:") ? after(text, "pool:") : text);
    } else {
        LP_AUTO(lp_freep) char *from = lp_strndup(text, (size_t)(dots - text));
        int rc = *from ? read_time(from, &side->from_ns, err) : 0;
        return rc == 0 && dots[2] ? read_time(dots + 2, &side->to_ns, err) : rc;
    }
    return 0;
}

static int add_side(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    struct lp_task_sides *last =
        query->comparison_count > 0 ? &query->comparisons[query->comparison_count - 1] : NULL;
    if (last && !last->second.text)
        return read_side(text, &last->second, err);
    return read_side(text, &LP_APPEND(query->comparisons, query->comparison_count)->first, err);
}

/* "2x", or an amount that is added if it has a sign and otherwise replaces what there was. */
static int read_amount(const char *text, struct lp_task_change *change, struct lp_error *err)
{
    const bool hosts = change->kind == LP_CHANGE_HOSTS;
    double times = 0;
    size_t size = lp_number_scan(lp_slice_of(text), &times);
    if (size > 0 && strcmp(text + size, "x") == 0) {
        change->factor = hosts ? times : 1 / times;
        return times >= 1e-6 && times <= 1e6 ? 0
                                             : lp_error_invalid(err, "%s is out of range", text);
    }
    const bool relative = *text == '+' || *text == '-';
    uint64_t count = 0;
    int64_t ns = 0;
    int rc = hosts ? lp_units_parse_integer(text + relative, LP_UNIT_COUNT, &count, err)
                   : read_duration(text + relative, &ns, err);
    change->factor = relative;
    change->amount = (*text == '-' ? -1 : 1) * (hosts ? (double)count : (double)ns / 1e9);
    return rc;
}

static int add_change(const char *text, struct lp_task_scenario *scenario, struct lp_error *err)
{
    const char *pool = after(text, "hosts:");
    const char *name = pool ? pool : after(text, "task:");
    const char *equals = strrchr(text, '=');
    if (!name || !equals || equals <= name)
        return lp_error_invalid(err, "\"%s\" is neither hosts:POOL=N nor task:NAME=2x", text);
    struct lp_task_change *change = LP_APPEND(scenario->changes, scenario->change_count);
    change->kind = pool ? LP_CHANGE_HOSTS : LP_CHANGE_RUN_TIME;
    change->pattern = lp_strndup(name, (size_t)(equals - name));
    return read_amount(equals + 1, change, err);
}

static int add_scenario(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    struct lp_task_scenario *scenario = LP_APPEND(query->scenarios, query->scenario_count);
    scenario->text = text;
    LP_AUTO(lp_freep) char *copy = lp_strdup(text);
    int rc = 0;
    for (char *rest = copy; rc == 0 && rest;) {
        const char *change = strsep(&rest, ";");
        rc = add_change(change + strspn(change, " "), scenario, err);
    }
    return rc;
}

static int add_threshold(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    if (query->threshold_count == LP_TASK_MAX_THRESHOLDS)
        return lp_error_invalid(err, "at most %d can be given", LP_TASK_MAX_THRESHOLDS);
    return read_duration(text, &query->thresholds_ns[query->threshold_count++], err);
}

static int read_interval(const char *text, struct lp_task_query *query, struct lp_error *err)
{
    int rc = read_duration(text, &query->interval_ns, err);
    if (rc == 0 && (query->interval_ns == 0 || query->interval_ns % MINUTE_NS != 0))
        return lp_error_invalid(err, "%s is not a whole number of minutes", text);
    return rc;
}

static int read_flag(struct lp_slice name, const char *text, struct lp_task_query *query,
                     struct lp_error *err)
{
    struct lp_task_filter *filter = &query->filter;
    if (lp_slice_is(name, "threshold"))
        return add_threshold(text, query, err);
    if (lp_slice_is(name, "from") || lp_slice_is(name, "to"))
        return read_time(text, lp_slice_is(name, "to") ? &filter->to_ns : &filter->from_ns, err);
    if (lp_slice_is(name, "compare"))
        return add_side(text, query, err);
    if (lp_slice_is(name, "what-if"))
        return add_scenario(text, query, err);
    if (lp_slice_is(name, "interval"))
        return read_interval(text, query, err);
    if (lp_slice_is(name, "max-versions"))
        return lp_units_parse_integer(text, LP_UNIT_COUNT, &query->max_versions, err);
    if (lp_slice_is(name, "max-tasks"))
        return lp_units_parse_integer(text, LP_UNIT_COUNT, &query->max_rows, err);
    if (lp_slice_is(name, "by"))
        add_pattern(&query->by, text);
    else if (lp_slice_is(name, "pool"))
        add_pattern(&filter->pools, text);
    else if (lp_slice_is(name, "version"))
        add_pattern(&filter->versions, text);
    else if (lp_slice_starts(name, "exclude-group"))
        add_pattern(&filter->excluded_groups, lp_slice_is(name, "exclude-groups") ? "*" : text);
    return 0;
}

int lp_tasks_flags_read(const struct lp_arguments *arguments, struct lp_task_query *query,
                        struct lp_error *err)
{
    query->no_implied_edges = lp_arguments_has(arguments, "no-implied-edges");
    query->stated_ready = lp_arguments_has(arguments, "stated-ready");
    if (lp_arguments_has(arguments, "threshold"))
        query->threshold_count = 0;
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        int rc = read_flag(lp_slice_of(given->option->name), given->value, query, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s", given->location);
    }
    if (query->filter.from_ns >= query->filter.to_ns)
        return lp_error_invalid(err, "--from is not before --to");
    if (query->comparison_count > 0 && !query->comparisons[query->comparison_count - 1].second.text)
        return lp_error_invalid(err, "--compare needs a second side: --compare A --compare B");
    return 0;
}
