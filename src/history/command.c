/* `longpole history`: add, show, accept and export. */
#include "history/command.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/sanitize.h"
#include "command/file_kind.h"
#include "command/flag_values.h"
#include "gate/inputs.h"
#include "gate/outputs.h"
#include "gate/wording.h"
#include "history/files.h"
#include "history/history.h"
#include "history/series.h"
#include "history/store.h"
#include "report/csv.h"
#include "result/origin.h"
#include "result/result_json.h"
#include "result/revision.h"
#include "text/timestamp.h"

static const struct lp_flag flags[] = {
    {"db", .value = "FILE", .help = "The store. Default: " LP_STORE_DEFAULT_PATH "."},
    {"commit", .value = "ID",
     .help = "add: the commit that was measured; default: the result's own, or that of the CI job "
             "or of git. accept: only the change at this commit."},
    {"branch", .value = "NAME",
     .help = "add: the branch, found likewise. show, accept: only this branch."},
    {"time", .value = "TIME",
     .help = "add: when it ran, as a date or seconds since 1970. Default: the result's own time, "
             "or now."},
    {"label", .value = "KEY=VALUE",
     .help = "add: runs with other labels form other series. It may be repeated."},
    {"machine", .value = "NAME",
     .help = "add: in place of the host's name, where that is new in each run."},
    {"metric", .value = "PATTERN", .help = "show, accept: only this [JOB:]METRIC, with wildcards."},
    {"reason", .value = "TEXT", .help = "accept: why the regression may stay. Required."},
    {0},
};

int lp_history_fail(int rc, const struct lp_error *err)
{
    return lp_command_fail(rc == -EIO || rc == -ENOSPC ? LP_EXIT_INCOMPLETE : LP_EXIT_USAGE, err);
}

static const char *store_path(const struct lp_arguments *arguments)
{
    const char *path = lp_arguments_value(arguments, "db");
    return path ? path : LP_STORE_DEFAULT_PATH;
}

static struct lp_history_filter filter_from(const struct lp_arguments *arguments)
{
    return (struct lp_history_filter){lp_arguments_value(arguments, "branch"),
                                      lp_arguments_value(arguments, "metric")};
}

/* add. */

/* An empty flag, as from a variable that is not set, counts as none. */
static const char *given(const struct lp_arguments *arguments, const char *flag)
{
    const char *value = lp_arguments_value(arguments, flag);
    return value && *value ? value : NULL;
}

static void choose(char **own, const char *flag, const char *otherwise)
{
    if (flag)
        free(LP_TAKE(*own));
    if (!*own)
        *own = lp_strdup(flag ? flag : otherwise);
}

static int add_labels(const struct lp_arguments *arguments, struct lp_node **labels,
                      struct lp_error *err)
{
    size_t count = 0;
    LP_AUTO(lp_freep) const char **texts = lp_arguments_values(arguments, "label", &count);
    for (size_t i = 0; i < count; i++) {
        const size_t size = strcspn(texts[i], "=");
        if (size == 0 || !texts[i][size])
            return lp_error_invalid(err, "--label %s: expected KEY=VALUE", texts[i]);
        LP_AUTO(lp_freep) char *key = lp_strndup(texts[i], size);
        *labels = *labels ? *labels : lp_node_new(LP_NODE_MAP, "--label");
        lp_node_put(*labels, key, lp_node_string(texts[i] + size + 1, "--label"));
    }
    return 0;
}

int lp_history_place_run(const struct lp_arguments *arguments, const struct lp_origin *here,
                         struct lp_metrics *metrics, struct lp_error *err)
{
    struct lp_origin *origin = &metrics->origin;
    /* A result of ours says itself whether a runner made it. Other tools give a host name at most.
     */
    const bool is_ours =
        strcmp(metrics->inputs.items[0].format, lp_result_metrics_format.name) == 0;
    choose(&origin->runner, given(arguments, "machine"), is_ours ? NULL : here->runner);
    choose(&origin->commit, given(arguments, "commit"), here->commit);
    choose(&origin->branch, given(arguments, "branch"), here->branch);
    lp_gate_input_assume_machine(metrics, here);
    if (!origin->labels && here->labels)
        origin->labels = lp_node_copy(here->labels);
    return add_labels(arguments, &origin->labels, err);
}

/* The runs of one file, ready for the store. */
struct addition {
    struct lp_runs runs;
    struct lp_run_identity *identities;
    struct lp_interner digests;
};

struct additions {
    const struct lp_arguments *arguments;
    struct lp_result here;
    int64_t time_ns; /* Of --time. */
    struct addition *items;
    size_t count;
    size_t refused;
};

static void additions_done(struct additions *additions)
{
    for (size_t i = 0; i < additions->count; i++) {
        lp_runs_done(&additions->items[i].runs);
        free(additions->items[i].identities);
        lp_interner_done(&additions->items[i].digests);
    }
    free(additions->items);
    lp_result_done(&additions->here);
}

static int read_time(const struct lp_arguments *arguments, int64_t *out_ns, struct lp_error *err)
{
    const char *text = given(arguments, "time");
    struct lp_timestamp stamp;
    *out_ns = LP_NO_TIME;
    if (!text || lp_timestamp_parse_number(lp_slice_of(text), out_ns))
        return 0;
    if (!lp_timestamp_parse(lp_slice_of(text), lp_locale_from(arguments).date_order, &stamp) ||
        !stamp.has_year)
        return lp_error_invalid(err, "--time: \"%s\" is not a time such as 2026-03-05T14:07:09Z",
                                text);
    if (stamp.ambiguous)
        return lp_error_invalid(err, "--time: \"%s\" " LP_TIMESTAMP_ADVICE, text);
    *out_ns = stamp.ns;
    return 0;
}

static uint64_t hash_text(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = lp_random_derive(hash, (unsigned char)*text);
    return lp_random_derive(hash, 0);
}

static uint64_t hash_number(uint64_t hash, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return lp_random_derive(hash, bits);
}

/* A row is known by what it says, so that a table which has grown adds only its new rows. */
static void identify_rows(struct addition *addition)
{
    const struct lp_runs *runs = &addition->runs;
    LP_AUTO(lp_freep) uint64_t *hashes = lp_alloc_array(runs->run_count, sizeof *hashes);
    for (size_t i = 0; i < runs->metric_count; i++) {
        const struct lp_run_metric *metric = &runs->metrics[i];
        const uint64_t name = hash_text(hash_text(0, metric->job), metric->name);
        for (size_t j = 0; j < metric->count; j++)
            hashes[metric->points[j].run] += hash_number(name, metric->points[j].value);
    }
    addition->identities = lp_alloc_array(runs->run_count, sizeof *addition->identities);
    for (size_t i = 0; i < runs->run_count; i++) {
        const struct lp_run_record *run = &runs->runs[i];
        uint64_t hash =
            hash_number(lp_random_derive(hashes[i], (uint64_t)run->time_ns), run->number);
        hash =
            hash_text(hash_text(hash_text(hash_text(hash, run->commit), run->branch), run->machine),
                      run->labels);
        /* Equal rows are so many runs. */
        while (addition->digests.count == i)
            lp_interner_add(&addition->digests,
                            lp_slice_of(lp_words_label("%016" PRIx64, hash++).text));
        addition->identities[i] = (struct lp_run_identity){
            lp_interner_text(&addition->digests, (uint32_t)i), .time_ns = LP_NO_TIME};
    }
}

/* The same figures under other flags are another run. */
static void identify_by_flags(const struct additions *additions, const struct lp_run_record *run,
                              struct lp_run_identity *identity)
{
    const struct lp_arguments *arguments = additions->arguments;
    identity->commit = given(arguments, "commit") ? run->commit : identity->commit;
    identity->labels = given(arguments, "label") ? run->labels : NULL;
    identity->machine = given(arguments, "machine") ? run->machine : NULL;
    identity->time_ns = additions->time_ns;
}

/* The table's own cells come first, and `placed` has the rest. */
static void place_rows(const struct additions *additions, const struct lp_metrics *placed,
                       struct addition *addition)
{
    identify_rows(addition);
    LP_AUTO(lp_run_record_done) struct lp_run_record usual = lp_run_record_of(placed, NULL);
    for (size_t i = 0; i < addition->runs.run_count; i++) {
        struct lp_run_record *run = &addition->runs.runs[i];
        /* Many rows are not all of the commit that is checked out. */
        choose(&run->commit, NULL,
               addition->runs.run_count == 1 ? usual.commit
                                             : given(additions->arguments, "commit"));
        choose(&run->branch, NULL, usual.branch);
        choose(&run->machine, NULL, usual.machine);
        choose(&run->labels, NULL, usual.labels);
        identify_by_flags(additions, run, &addition->identities[i]);
        addition->identities[i].time_ns =
            run->time_ns == LP_NO_TIME ? additions->time_ns : LP_NO_TIME;
        run->time_ns = run->time_ns == LP_NO_TIME ? additions->time_ns : run->time_ns;
    }
}

static void add_one_run(const struct additions *additions, const struct lp_metrics *metrics,
                        struct addition *addition)
{
    const struct lp_input_summary *file = &metrics->inputs.items[0];
    lp_runs_add(&addition->runs, lp_run_record_of(metrics, basename(file->name)), metrics);
    struct lp_run_record *run = addition->runs.runs;
    struct lp_run_identity *identity = addition->identities = lp_alloc(sizeof *identity);
    identity->digest = lp_interner_text(&addition->digests,
                                        lp_interner_add(&addition->digests, lp_slice_of(file->id)));
    identity->time_ns = LP_NO_TIME;
    /* A size or a count may well be the same at the next commit. */
    if (strcmp(file->format, "table") == 0)
        identity->commit = run->commit;
    /* A file that has its own time is of one measurement, whatever it is said to be of. */
    if (run->time_ns == LP_NO_TIME)
        identify_by_flags(additions, run, identity);
    run->time_ns = additions->time_ns != LP_NO_TIME ? additions->time_ns : run->time_ns;
}

static int read_addition(struct additions *additions, const char *path, struct lp_error *err)
{
    const struct lp_arguments *arguments = additions->arguments;
    struct lp_warnings *warnings = &additions->here.warnings;
    struct addition *addition = LP_APPEND(additions->items, additions->count);
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_metrics_done) struct lp_metrics metrics = {0};
    int rc = lp_input_read(path, LP_RESULT_BYTES_MAX, &input, err);
    if (rc == 0)
        rc = lp_history_parse_table(&input, lp_locale_from(arguments), &addition->runs, warnings,
                                    err);
    /* Rows that are only numbered, and are all of one commit, are repeats. */
    const struct lp_run_record *row = addition->runs.runs;
    if (row && given(arguments, "commit") && !row->commit && row->time_ns == LP_NO_TIME)
        lp_runs_done(&addition->runs);
    const bool has_rows = addition->runs.run_count > 0;
    if (has_rows)
        LP_APPEND(metrics.inputs.items, metrics.inputs.count)->format = lp_strdup("table");
    else if (rc >= 0)
        rc = lp_gate_input_parse(&input, lp_locale_from(arguments), &metrics, warnings, err);
    if (rc >= 0)
        rc = lp_history_place_run(arguments, &additions->here.origin, &metrics, err);
    if (rc < 0)
        return rc;
    lp_metrics_finalize(&metrics);
    if (has_rows)
        place_rows(additions, &metrics, addition);
    else if (!metrics.fault)
        add_one_run(additions, &metrics, addition);
    struct lp_run_record *only = addition->runs.run_count == 1 ? addition->runs.runs : NULL;
    if (only && only->committed_ns == 0 && additions->time_ns == LP_NO_TIME)
        only->committed_ns = lp_revision_commit_time_ns(only->commit);
    if (addition->runs.metric_count == 0) {
        lp_warnings_add(warnings, "not_stored", "%s was not stored: %s", input.name,
                        metrics.fault ? metrics.fault : "it has no figure to follow");
        lp_runs_done(&addition->runs);
        additions->refused++;
    }
    return 0;
}

/* All files are read before the store is touched, and are stored together or not at all. */
static int add(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(additions_done) struct additions additions = {.arguments = arguments};
    lp_origin_record(&additions.here, arguments->command_line);
    int rc = arguments->operand_count < 2 ? lp_error_invalid(&err, "history add needs a FILE")
                                          : read_time(arguments, &additions.time_ns, &err);
    for (size_t i = 1; rc == 0 && i < arguments->operand_count; i++)
        rc = read_addition(&additions, arguments->operands[i], &err);
    if (rc < 0)
        return lp_command_fail(LP_EXIT_USAGE, &err);

    LP_AUTO(lp_store_closep) struct lp_store *store = NULL;
    rc = lp_store_open(store_path(arguments), true, &store, &err);
    if (rc == 0)
        rc = lp_store_begin(store, &err);
    const int64_t now_ns = (int64_t)lp_clock_ns(CLOCK_REALTIME);
    size_t offered = 0;
    size_t added = 0;
    for (size_t i = 0; rc == 0 && i < additions.count; i++) {
        const struct lp_runs *runs = &additions.items[i].runs;
        for (size_t j = 0; j < runs->run_count; j++)
            runs->runs[j].time_ns =
                runs->runs[j].time_ns == LP_NO_TIME ? now_ns : runs->runs[j].time_ns;
        offered += runs->run_count;
        rc = lp_store_add(store, runs, additions.items[i].identities, &added, &err);
    }
    if (rc == 0 && added > 0)
        rc = lp_store_commit(store, &err);
    if (rc < 0)
        return lp_history_fail(rc, &err);
    LP_AUTO(lp_freep) char *path = lp_sanitize_line(store_path(arguments));
    if (lp_arguments_has(arguments, "json"))
        printf("{\"added\": %zu, \"already_stored\": %zu, \"not_stored\": %zu}\n", added,
               offered - added, additions.refused);
    else if (added == offered)
        printf("Added %zu run%s to %s.\n", added, lp_words_plural(added), path);
    else
        printf("Added %zu run%s to %s, which had %zu already.\n", added, lp_words_plural(added),
               path, offered - added);
    fflush(stdout);
    lp_warnings_print(&additions.here.warnings);
    return additions.refused > 0 ? LP_EXIT_INCOMPLETE : LP_EXIT_OK;
}

/* show. */

static int read_store(const struct lp_arguments *arguments, struct lp_runs *runs,
                      struct lp_error *err)
{
    LP_AUTO(lp_store_closep) struct lp_store *store = NULL;
    int rc = lp_store_open(store_path(arguments), false, &store, err);
    return rc < 0 ? rc : lp_store_read(store, runs, err);
}

static int show(const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_result_done) struct lp_result result = {0};
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    lp_origin_record(&result, arguments->command_line);
    const size_t count = arguments->operand_count - 1;
    const char *source = count == 0   ? store_path(arguments)
                         : count == 1 ? arguments->operands[1]
                                      : NULL;
    int rc = 0;
    if (count > 0 && lp_arguments_has(arguments, "db"))
        rc = lp_error_invalid(&err, "history show takes files or --db, not both");
    else if (count > 0)
        rc = lp_history_read_files(arguments->operands + 1, count, lp_locale_from(arguments), &runs,
                                   &result.warnings, &err);
    else
        rc = read_store(arguments, &runs, &err);
    const struct lp_outputs outputs = lp_gate_outputs_from(arguments, LP_FILE_RESULT_OF("history"));
    if (rc >= 0)
        rc = lp_outputs_check(&outputs, &source, 1, &err);
    if (rc < 0)
        return lp_history_fail(rc, &err);
    const struct lp_history_filter filter = filter_from(arguments);
    lp_history_analyse(&runs, &filter, source, &result);
    lp_runs_done(&runs);
    const bool is_drawn = lp_gate_outputs_draw(arguments, &result);
    const int status = lp_outputs_deliver(&outputs, &result);
    return is_drawn ? status : LP_EXIT_INCOMPLETE;
}

/* accept. */

struct accepting {
    const struct lp_arguments *arguments;
    struct lp_history_filter filter;
    struct lp_store *store;
    const struct lp_runs *runs;
    FILE *report;
    size_t count;
    int rc;
    struct lp_error *err;
};

static bool has_commit(const struct accepting *accepting, const struct lp_series_data *series,
                       size_t from, size_t to)
{
    const char *wanted = given(accepting->arguments, "commit");
    for (size_t i = from; wanted && i <= to; i++) {
        const char *commit = accepting->runs->runs[series->runs[i]].commit;
        /* Either may be abbreviated, as git does. */
        const size_t size = commit ? LP_MIN(strlen(commit), strlen(wanted)) : 0;
        if (commit && (size >= 7 ? strncmp(commit, wanted, size) : strcmp(commit, wanted)) == 0)
            return true;
    }
    return !wanted;
}

/* The level that the open regression at --commit led to or, without it, the latest; or NULL. */
static const struct lp_level *level_to_accept(const struct accepting *accepting,
                                              const struct lp_series_data *series)
{
    const struct lp_trend *trend = &series->trend;
    if (!series->reference.is_regressed)
        return NULL;
    const struct lp_level *level = &trend->levels[trend->level_count - 1];
    if (!given(accepting->arguments, "commit"))
        return level;
    for (size_t i = trend->step_count;
         i-- > 0 && trend->steps[i].index > series->reference.since;) {
        const struct lp_shift *step = &trend->steps[i];
        while (level->from > step->index)
            level--;
        if (lp_series_worsening(series, step->before, step->after) > 0 &&
            has_commit(accepting, series, step->earliest, step->latest))
            return level;
    }
    return NULL;
}

static void accept_series(void *context, const struct lp_series_data *series)
{
    struct accepting *accepting = context;
    if (accepting->rc < 0 || !lp_history_filter_takes(&accepting->filter, series->metric,
                                                      &series->setups->items[series->setup]))
        return;
    const size_t last = series->count - 1;
    const struct lp_level *level = level_to_accept(accepting, series);
    /* One run can fail the gate before it makes a level. */
    const struct lp_level last_run = {last, last + 1, .last = series->values[last]};
    if (!level && last > series->reference.since && has_commit(accepting, series, last, last) &&
        series->count >= LP_TREND_RUNS_MIN && lp_series_fails(series, 1, last_run.last))
        level = &last_run;
    if (!level)
        return;
    LP_AUTO(lp_freep) char *reason = lp_strdup(lp_arguments_value(accepting->arguments, "reason"));
    const struct lp_acceptance acceptance = {
        series->runs[level->to - 1], level->last,
        level->drifts ? 1 : (uint32_t)(level->to - level->from), reason};
    accepting->rc = lp_store_accept(accepting->store, accepting->runs, series->metric, &acceptance,
                                    accepting->err);
    const char *name = series->metric->name;
    LP_AUTO(lp_freep)
    char *line = lp_words(
        "Accepted %s of %s at %s; it was held to %s.", name, series->metric->job,
        lp_gate_value_label(name, &(struct lp_gate_side){.value = level->last}).text,
        lp_gate_value_label(name, &(struct lp_gate_side){.value = series->reference.value}).text);
    fprintf(accepting->report, "%s\n", line);
    accepting->count++;
}

static int accept_changes(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *reason = lp_arguments_value(arguments, "reason");
    LP_AUTO(lp_store_closep) struct lp_store *store = NULL;
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    int rc =
        reason && lp_slice_trim(lp_slice_of(reason)).size > 0
            ? lp_store_open(store_path(arguments), false, &store, &err)
            : lp_error_invalid(
                  &err,
                  "history accept needs --reason TEXT, to tell others why the regression stays");
    if (rc == 0)
        rc = lp_store_begin(store, &err);
    if (rc == 0)
        rc = lp_store_read(store, &runs, &err);
    if (rc < 0)
        return lp_history_fail(rc, &err);

    LP_AUTO(lp_setups_done) struct lp_setups setups = lp_setups_find(&runs);
    LP_AUTO(lp_phrase_done) struct lp_phrase report = {0};
    struct accepting accepting = {arguments, filter_from(arguments),  store,
                                  &runs,     lp_phrase_open(&report), .err = &err};
    for (size_t i = 0; i < runs.metric_count; i++)
        lp_series_visit(&runs.metrics[i], &setups, accept_series, &accepting);
    rc = accepting.rc;
    if (rc == 0 && accepting.count == 0)
        rc = lp_error_invalid(&err,
                              "%s has no such regression open; longpole history show lists them, "
                              "and a run must be added before it is accepted",
                              store_path(arguments));
    if (rc == 0)
        rc = lp_store_commit(store, &err);
    if (rc < 0)
        return lp_history_fail(rc, &err);
    fputs(lp_phrase_text(&report), stdout);
    return LP_EXIT_OK;
}

/* export. */

static void write_cells(FILE *out, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        LP_AUTO(lp_freep) char *line = lp_sanitize_line(texts[i] ? texts[i] : "");
        lp_csv_write_text(out, line);
        fputc(',', out);
    }
}

/* With as few digits as give the value back. */
static void write_value(FILE *out, double value)
{
    const struct lp_label brief = lp_words_label("%.15g", value);
    fprintf(out, "%s\n",
            strtod(brief.text, NULL) == value ? brief.text : lp_words_label("%.17g", value).text);
}

static void write_csv(FILE *out, const struct lp_runs *runs)
{
    fputs("run,time,committed_at,commit,branch,machine,labels,job,variant,metric,value\n", out);
    for (size_t i = 0; i < runs->metric_count; i++) {
        const struct lp_run_metric *metric = &runs->metrics[i];
        for (size_t j = 0; j < metric->count; j++) {
            const struct lp_run_record *run = &runs->runs[metric->points[j].run];
            LP_AUTO(lp_freep) char *time = lp_run_time_text(run->time_ns);
            LP_AUTO(lp_freep)
            char *committed = run->committed_ns ? lp_run_time_text(run->committed_ns) : NULL;
            const char *const texts[] = {time,        committed,       run->commit,
                                         run->branch, run->machine,    run->labels,
                                         metric->job, metric->variant, metric->name};
            fprintf(out, "%" PRIu32 ",", metric->points[j].run + 1);
            write_cells(out, texts, LP_COUNT(texts));
            write_value(out, metric->points[j].value);
        }
    }
}

static int export(const struct lp_arguments *arguments)
{
    struct lp_error err;
    const char *path = lp_arguments_value(arguments, "output");
    LP_AUTO(lp_runs_done) struct lp_runs runs = {0};
    int rc = lp_output_check("-o", path, &(const char *){store_path(arguments)}, 1, &err);
    if (rc == 0)
        rc = read_store(arguments, &runs, &err);
    if (rc == 0 && (!path || lp_output_is_standard(path))) {
        write_csv(stdout, &runs);
    } else if (rc == 0) {
        LP_AUTO(lp_phrase_done) struct lp_phrase csv = {0};
        write_csv(lp_phrase_open(&csv), &runs);
        const char *text = lp_phrase_text(&csv);
        rc = lp_output_write(path, text, csv.size, &err);
    }
    return rc < 0 ? lp_history_fail(rc, &err) : LP_EXIT_OK;
}

static const struct action {
    const char *name;
    int (*run)(const struct lp_arguments *arguments);
    bool takes_files;
    const char *flags; /* Each between spaces. */
} actions[] = {
    {"add", add, true, " db commit branch time label machine json encoding date-order decimal "},
    {"show", show, true,
     " db branch metric output html json junit markdown encoding date-order decimal "},
    {"accept", accept_changes, false, " db commit branch metric reason "},
    {"export", export, false, " db output "},
};

static int check_action(const struct action *action, const struct lp_arguments *arguments,
                        struct lp_error *err)
{
    if (!action->takes_files && arguments->operand_count > 1)
        return lp_error_invalid(
            err, "history %s takes no \"%s\"; give the store with --db, and a commit with --commit",
            action->name, arguments->operands[1]);
    for (size_t i = 0; i < arguments->given_count; i++) {
        LP_AUTO(lp_freep) char *word = lp_format(" %s ", arguments->given[i].option->name);
        if (!strstr(action->flags, word))
            return lp_error_invalid(err, "history %s takes no %s", action->name,
                                    arguments->given[i].location);
    }
    return 0;
}

static int run(const struct lp_arguments *arguments)
{
    struct lp_error err;
    for (const struct action *action = actions; action < actions + LP_COUNT(actions); action++)
        if (strcmp(action->name, arguments->operands[0]) == 0)
            return check_action(action, arguments, &err) < 0 ? lp_command_fail(LP_EXIT_USAGE, &err)
                                                             : action->run(arguments);
    lp_error_write(&err, 0, "history: \"%s\" is not add, show, accept or export",
                   arguments->operands[0]);
    return lp_command_fail(LP_EXIT_USAGE, &err);
}

const struct lp_command lp_command_history = {
    .name = "history",
    .summary = "Keep many runs, and find the commit at which each figure changed",
    .about = "add stores results, ours or another tool's. show finds the changes in the store, in "
             "a table with a row for each run, or in several results. "
             "accept lets a regression stay, so that gate --history judges against the new level. "
             "export writes the store as CSV.",
    .operands = "add|show|accept|export [FILE...]",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .flags = {flags, lp_output_flags, lp_gate_output_flags, lp_locale_flags},
    .example = "longpole history add result.json && longpole history show --html history.html",
    .run = run,
};
