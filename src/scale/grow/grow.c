#include "scale/grow/grow.h"

#include <signal.h>
#include <stdlib.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "providers/kubernetes/operations.h"
#include "providers/openstack/operations.h"
#include "providers/undo.h"
#include "result/result_json.h"
#include "scale/grow/isolate.h"
#include "scale/grow/substitute.h"
#include "scale/readers/calls.h"
#include "scale/readers/log.h"
#include "scale/readers/reading.h"
#include "scale/scale.h"

/* After Ctrl-C a command has this long to finish, and so to print the id that removal needs. */
#define GRACE_NS (2 * LP_S)
#define MOST_STARTS 5
/* Fewer items than this can look flat only because they are few. */
#define LEAST_SETTLED 20
#define SHOW_EVERY_NS (200 * LP_MS)
#define SAVE_EVERY_NS (5 * LP_S)
/* Saving waits at least this many times as long as it last took. */
#define SAVE_COST_RATIO 50

/* What is remembered of an entry. */
struct entry_state {
    bool acted;     /* For the item being added, or in setup: it succeeded, or was cut off. */
    bool unwatched; /* Its output has no line that is timed by its arrival. */
    struct lp_grow_quotings quotings;
    /* For an entry that removes: for each item, its place in the journal, or 0 for none. */
    size_t *journaled, journaled_count;
};

/* What lasts from item to item. */
struct state {
    const struct lp_grow_plan *plan;
    struct lp_monitor *monitor;
    struct lp_timings_reading *reading;
    struct lp_openstack_session *session;
    struct lp_kube_operations *cluster;
    struct entry_state *entry_states; /* By the entries' numbers. */
    char **shared;                    /* The values below the plan's shared_count. */
    char *error_output;               /* The end of what the first command to fail wrote. */
    /* Only a failed command can leave something behind unnoticed. What a built-in operation leaves
     * is removed, or reported, when the session closes. */
    uint64_t failed_commands;
    struct lp_journal *journal; /* NULL where `cleanup` would have nothing to do. */
    uint64_t journal_failures;
};

/* One pass over a list of entries. */
struct pass {
    struct state *state;
    uint32_t n; /* 0 outside an item. */
    char **own; /* The item's values, by the same numbers as the shared ones. */
    double scale;
    /* It removes: a failure or Ctrl-C does not end it. */
    bool undoing;
    /* What it removes was only half made: entries with nothing to undo are skipped. */
    bool partial;
    bool untimed;
};

/* What is taken from a command's output. */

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

/* Adds the calls that its "instrument:" lines give, under `call`. Gives whether any line was timed
 * by its arrival. */
static bool read_reported_calls(const struct lp_process_outcome *outcome,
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

/* A new string: standard output without those lines, and without space around it. It is an error
 * if nothing is left, or it could not be an argument. */
static int value_to_save(const struct lp_process_outcome *outcome, char **out, struct lp_error *err)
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

/* A new string with the last few lines of standard error; NULL if it is empty. */
static char *error_tail(const struct lp_process_outcome *outcome)
{
    const struct lp_slice text = lp_slice_trim((struct lp_slice){outcome->err, outcome->err_size});
    size_t start = text.size;
    for (int lines = 0; start > 0 && text.size - start < LAST_BYTES; start--)
        if (text.data[start - 1] == '\n' && ++lines == LAST_LINES)
            break;
    return text.size > 0 ? lp_strndup(text.data + start, text.size - start) : NULL;
}

/* Running the entries for one item, each recorded as a call. */

static struct lp_call *call_at(const struct pass *pass, uint32_t call)
{
    return &pass->state->reading->calls->items[call];
}

static uint32_t begin_call(const struct pass *pass, const char *name, uint32_t parent)
{
    struct lp_call *call = lp_calls_add(pass->state->reading, lp_slice_of(name), 0);
    call->parent = parent;
    call->scale = pass->scale;
    call->start_ns = (int64_t)lp_now_ns();
    return lp_calls_last(pass->state->reading->calls);
}

static char **slot_of(const struct pass *pass, uint32_t value)
{
    return value < pass->state->plan->shared_count || !pass->own ? &pass->state->shared[value]
                                                                 : &pass->own[value];
}

/* Takes the text. */
static void save_value(const struct pass *pass, const char *name, char *text)
{
    *slot_of(pass, lp_interner_find(&pass->state->plan->values, lp_slice_of(name))) = text;
}

static int fill_command(const struct pass *pass, const struct lp_grow_entry *entry,
                        const struct lp_grow_values *values, struct lp_grow_command *command,
                        struct lp_process_config *out, struct lp_error *err)
{
    struct entry_state *entry_state = &pass->state->entry_states[entry->number];
    int rc = lp_grow_command_fill(values, entry->run, &entry_state->quotings, command, err);
    *out = (struct lp_process_config){
        .argv = (const char *const *)command->argv,
        .environment = (const char *const *)command->environment,
        .timeout_ns = entry->timeout_ns ? entry->timeout_ns : pass->state->plan->timeout_ns,
        .interruptible = !pass->undoing,
        .grace_ns = GRACE_NS,
        .marks_output = !entry_state->unwatched,
    };
    return rc;
}

/* A new array of each value's text. It borrows `n`, which it fills. */
static const char **texts_of(const struct pass *pass, struct lp_label *n)
{
    const struct lp_interner *names = &pass->state->plan->values;
    const char **texts = lp_alloc_array(names->count, sizeof(*texts));
    for (uint32_t i = 0; i < names->count; i++)
        texts[i] = *slot_of(pass, i);
    snprintf(n->text, sizeof(n->text), "%u", pass->n);
    texts[LP_GROW_VALUE_N] = n->text;
    return texts;
}

/* The journal holds the commands that would run if the run stopped now, for `longpole cleanup`. */

static bool has_acted(const struct state *state, struct lp_grow_entries entries)
{
    for (size_t i = 0; i < entries.count; i++)
        if (state->entry_states[entries.items[i].number].acted ||
            has_acted(state, entries.items[i].children))
            return true;
    return false;
}

static size_t *journal_place(const struct pass *pass, const struct lp_grow_entry *entry)
{
    struct entry_state *entry_state = &pass->state->entry_states[entry->number];
    while (entry_state->journaled_count <= pass->n)
        *LP_APPEND(entry_state->journaled, entry_state->journaled_count) = 0;
    return &entry_state->journaled[pass->n];
}

static void journal_drop(const struct pass *pass, const struct lp_grow_entry *entry)
{
    size_t *place = pass->state->journal ? journal_place(pass, entry) : NULL;
    if (place && *place) {
        lp_journal_gone(pass->state->journal, *place);
        *place = 0;
    }
}

static void journal_add(const struct pass *pass, const struct lp_grow_entry *entry)
{
    struct lp_label n;
    LP_AUTO(lp_freep) const char **texts = texts_of(pass, &n);
    const struct lp_grow_values values = {&pass->state->plan->values, texts};
    LP_AUTO(lp_grow_command_done) struct lp_grow_command command = {0};
    struct lp_undo undo = {entry->name, pass->n, .order = entry->number};
    struct lp_error err;
    if (lp_grow_can_fill(&values, entry->run) &&
        fill_command(pass, entry, &values, &command, &undo.process, &err) == 0 &&
        lp_undo_add(pass->state->journal, &undo, journal_place(pass, entry), &err) < 0 &&
        pass->state->journal_failures++ == 0)
        lp_warnings_add(pass->state->reading->warnings, "not_journaled",
                        "after a kill, longpole cleanup could not undo everything: %s", err.text);
}

static void journal_entries(const struct pass *pass, struct lp_grow_entries entries, bool wanted)
{
    for (size_t i = 0; i < entries.count; i++) {
        const struct lp_grow_entry *entry = &entries.items[i];
        const struct lp_grow_entry *undone = entry->undone;
        bool due = wanted && (!undone || pass->state->entry_states[undone->number].acted ||
                              has_acted(pass->state, undone->children));
        journal_entries(pass, entry->children, due);
        if (!due)
            journal_drop(pass, entry);
        else if (entry->run && !*journal_place(pass, entry))
            journal_add(pass, entry);
    }
}

/* For a pass that adds an item, or sets up. */
static void journal_update(const struct pass *pass)
{
    const struct lp_grow_entries *phases = pass->state->plan->phases;
    if (!pass->state->journal || pass->undoing)
        return;
    bool made = has_acted(pass->state, phases[pass->n ? LP_GROW_ADD : LP_GROW_SETUP]);
    journal_entries(pass, phases[pass->n ? LP_GROW_REMOVE : LP_GROW_TEARDOWN],
                    made || (pass->n == 0 && phases[LP_GROW_SETUP].count == 0));
}

/* A command gets a process group of its own, but a Ctrl-C that comes just before that ends it. */
static bool shared_our_signal(const struct lp_process_outcome *outcome)
{
    return lp_interrupt_signal() && outcome->out_size + outcome->err_size == 0 &&
           (outcome->signal == SIGINT || outcome->signal == SIGTERM || outcome->signal == SIGHUP);
}

static int run_process(const struct lp_process_config *config, struct lp_process_outcome *outcome,
                       struct lp_error *err)
{
    for (int starts = 1;; starts++) {
        int rc = lp_process_run(config, outcome, err);
        if (rc < 0 || !shared_our_signal(outcome))
            return rc;
        outcome->interrupted = config->interruptible;
        if (config->interruptible || starts == MOST_STARTS)
            return 0;
        lp_process_outcome_done(outcome);
    }
}

static int run_command(const struct pass *pass, const struct lp_grow_entry *entry,
                       const struct lp_grow_values *values, uint32_t call, struct lp_error *err)
{
    struct state *state = pass->state;
    struct entry_state *entry_state = &state->entry_states[entry->number];
    LP_AUTO(lp_grow_command_done) struct lp_grow_command command = {0};
    struct lp_process_config config;
    int rc = fill_command(pass, entry, values, &command, &config, err);
    if (rc < 0)
        return rc;
    /* It goes on if we are killed, so until it fails it is taken to succeed. */
    entry_state->acted = true;
    journal_update(pass);
    entry_state->acted = false;
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    rc = run_process(&config, &outcome, err);
    if (rc < 0)
        return rc;
    call_at(pass, call)->seconds = lp_seconds(outcome.wall_ns);
    call_at(pass, call)->cpu_s = lp_seconds(outcome.cpu_ns);
    entry_state->acted = outcome.status == 0;

    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    if (failure && !state->error_output && !outcome.interrupted)
        state->error_output = error_tail(&outcome);
    if (failure)
        return lp_error_set(err, outcome.interrupted ? -EINTR : -EIO, "%s %s",
                            entry->run->items[0]->text, failure);
    entry_state->unwatched = !read_reported_calls(&outcome, state->reading, call);
    char *value = NULL;
    if (entry->save && (rc = value_to_save(&outcome, &value, err)) == 0)
        save_value(pass, entry->save, value);
    return rc;
}

static int run_operation(const struct pass *pass, const struct lp_grow_entry *entry,
                         const struct lp_grow_values *values, uint32_t call, struct lp_error *err)
{
    LP_AUTO(lp_node_freep)
    struct lp_node *arguments = entry->with ? lp_node_copy(entry->with) : NULL;
    if (arguments)
        lp_grow_fill_all(values, arguments);
    const char *name = (entry->openstack ?: entry->kubernetes)->text;
    struct lp_operation_outcome outcome = {0};
    int rc = entry->openstack
                 ? lp_openstack_session_run(pass->state->session, name, arguments, pass->undoing,
                                            &outcome, err)
                 : lp_kube_operations_run(pass->state->cluster, name, arguments,
                                          entry->timeout_ns ?: pass->state->plan->timeout_ns,
                                          pass->undoing, &outcome, err);
    /* Even if the wait for it failed: whatever holds it could not be removed before it. */
    pass->state->entry_states[entry->number].acted = outcome.id != NULL;
    if (entry->save)
        save_value(pass, entry->save, LP_TAKE(outcome.id));
    free(outcome.id);
    if (rc < 0)
        return rc;
    call_at(pass, call)->seconds = lp_seconds(outcome.call_ns + outcome.wait_ns);
    if (outcome.waited) {
        /* Under a bare "call" or "wait", the roll-up would add up unrelated operations. */
        LP_AUTO(lp_freep) char *asking = lp_format("%s call", name);
        LP_AUTO(lp_freep) char *waiting = lp_format("%s wait", name);
        call_at(pass, begin_call(pass, asking, call))->seconds = lp_seconds(outcome.call_ns);
        call_at(pass, begin_call(pass, waiting, call))->seconds = lp_seconds(outcome.wait_ns);
    }
    return 0;
}

static int run_leaf(const struct pass *pass, const struct lp_grow_entry *entry, uint32_t call,
                    struct lp_error *err)
{
    struct lp_label n;
    LP_AUTO(lp_freep) const char **texts = texts_of(pass, &n);
    const struct lp_grow_values values = {&pass->state->plan->values, texts};
    if (!lp_grow_can_fill(&values, entry->run ? entry->run : entry->with))
        return pass->partial ? 0 : lp_error_set(err, -EIO, "a value that it needs was not saved");
    return entry->run ? run_command(pass, entry, &values, call, err)
                      : run_operation(pass, entry, &values, call, err);
}

static int run_list(const struct pass *pass, const struct lp_grow_entry *entries, size_t count,
                    uint32_t parent, struct lp_error *err);

static int run_entry(const struct pass *pass, const struct lp_grow_entry *entry, uint32_t parent,
                     struct lp_error *err)
{
    struct entry_state *entry_states = pass->state->entry_states;
    if (pass->partial && entry->undone && !entry_states[entry->undone->number].acted)
        return 0;
    uint32_t call = begin_call(pass, entry->name, parent);
    int rc = 0;
    if (entry->steps) {
        /* The sum of its steps, so that our own work between them is no part of it. */
        call_at(pass, call)->seconds = call_at(pass, call)->cpu_s = 0;
        rc = run_list(pass, entry->children.items, entry->children.count, call, err);
        for (size_t i = 0; i < entry->children.count; i++)
            entry_states[entry->number].acted |=
                entry_states[entry->children.items[i].number].acted;
    } else {
        rc = run_leaf(pass, entry, call, err);
        pass->state->failed_commands += rc < 0 && entry->run;
        journal_update(pass);
        if (pass->undoing)
            journal_drop(pass, entry);
    }
    if (parent != LP_NO_CALL) {
        call_at(pass, parent)->seconds += call_at(pass, call)->seconds;
        call_at(pass, parent)->cpu_s += call_at(pass, call)->cpu_s;
    }
    if (!pass->untimed && rc != -EINTR)
        lp_monitor_add_timing(pass->state->monitor, entry->name,
                              rc < 0 ? 0 : (uint64_t)fmax(call_at(pass, call)->seconds * 1e9, 0),
                              rc == 0);
    if (rc < 0)
        call_at(pass, call)->fault = rc == -EINTR ? "interrupted" : lp_call_failed;
    return rc < 0 ? lp_error_wrap(err, rc, "%s", entry->name) : 0;
}

static int run_list(const struct pass *pass, const struct lp_grow_entry *entries, size_t count,
                    uint32_t parent, struct lp_error *err)
{
    int rc = 0;
    struct lp_error later;
    for (size_t i = 0; i < count && (rc == 0 || pass->undoing); i++) {
        if (!pass->undoing && lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "interrupted");
        int entry_rc = run_entry(pass, &entries[i], parent, rc == 0 ? err : &later);
        rc = rc < 0 ? rc : entry_rc;
    }
    return rc;
}

/* The first failure is described, with the entry's name; Ctrl-C gives -EINTR. */
static int run_pass(const struct pass *pass, const struct lp_grow_entry *entries, size_t count,
                    struct lp_error *err)
{
    struct lp_calls *calls = pass->state->reading->calls;
    size_t before = calls->count;
    int rc = run_list(pass, entries, count, LP_NO_CALL, err);
    if (pass->untimed)
        calls->count = before;
    return rc;
}

/* From the calls so far to a result. */

static void take_samples(struct lp_grow *grow, const struct lp_timings_reading *so_far,
                         struct lp_timings *samples)
{
    struct lp_result *result = &grow->result;
    struct lp_timings_reading reading = *so_far;
    reading.timings = samples;
    reading.warnings = &result->warnings;
    reading.left_out = (struct lp_reasons){0};
    lp_reasons_merge(&reading.left_out, &so_far->left_out);
    lp_reading_name_scale(&reading, grow->plan->items);
    struct lp_error err;
    if (lp_calls_to_samples(&reading, &err) < 0)
        lp_warnings_add(&result->warnings, "left_out", "%s", err.text);
    lp_reading_add_input(&reading);

    /* Their places would be lines of an output that was not kept. */
    LP_AUTO(lp_reasons_done) struct lp_reasons reasons = {0};
    for (size_t i = 0; i < reading.left_out.count; i++)
        lp_reasons_add(&reasons, reading.left_out.items[i].name, reading.left_out.items[i].count,
                       NULL);
    lp_reasons_done(&reading.left_out);
    LP_AUTO(lp_freep) char *text = lp_reasons_describe(&reasons);
    if (reasons.count > 0)
        lp_warnings_add(&result->warnings, "left_out", "left out: %s", text);
}

/* Replaces the result's samples, findings and warnings. `so_far` has the calls, the lines left out
 * and the run's own warnings. */
static void analyse(struct lp_grow *grow, const struct lp_timings_reading *so_far)
{
    struct lp_result *result = &grow->result;
    lp_result_set_kind(result, &lp_scale_kind);
    lp_warnings_done(&result->warnings);
    for (size_t i = 0; i < so_far->warnings->count; i++)
        lp_warnings_add(&result->warnings, so_far->warnings->items[i].code, "%s",
                        so_far->warnings->items[i].message);
    struct lp_timings samples = {0};
    take_samples(grow, so_far, &samples);

    struct lp_error err;
    struct lp_scale_options options = grow->options;
    int rc = lp_scale_analyse(&samples, &options, result, &err);
    if (rc == -EINVAL) { /* What a flag asks for was not measured; the rest must not be lost. */
        lp_warnings_add(&result->warnings, "ignored", "%s; judged without --cpu and --control",
                        err.text);
        options.cpu = false;
        options.control_count = 0;
        rc = lp_scale_analyse(&samples, &options, result, &err);
    }
    if (rc < 0)
        lp_warnings_add(&result->warnings, "no_fit", "%s", err.text);
    lp_scale_of(result)->samples = samples;
}

/* The experiment. */

struct experiment {
    struct lp_grow *grow;
    const struct lp_grow_plan *plan;
    struct state state;
    struct lp_calls calls;
    struct lp_warnings warnings;
    struct lp_timings_reading reading;
    char ***items; /* The values of each that was begun. */
    size_t item_count;
    uint32_t added_count;      /* Items that were added in full. */
    uint64_t show_ns, save_ns; /* When each is next due. */
};

static void values_free(char **values, size_t count)
{
    for (size_t i = 0; values && i < count; i++)
        free(values[i]);
    free(values);
}

static void experiment_done(struct experiment *run)
{
    for (size_t i = 0; i < run->item_count; i++)
        values_free(run->items[i], run->plan->values.count);
    free(run->items);
    values_free(run->state.shared, run->plan->values.count);
    for (uint32_t i = 0; run->state.entry_states && i < run->plan->entry_count; i++) {
        free(run->state.entry_states[i].quotings.items);
        free(run->state.entry_states[i].journaled);
    }
    if (run->state.journal)
        lp_journal_delete(run->state.journal);
    lp_journal_free(run->state.journal);
    free(run->state.entry_states);
    lp_calls_done(&run->calls);
    lp_warnings_done(&run->warnings);
    lp_reasons_done(&run->reading.left_out);
}

void lp_grow_done(struct lp_grow *grow)
{
    lp_result_done(&grow->result);
    free(grow->error_output);
}

/* Takes the text. */
static void add_error(struct experiment *run, char *text)
{
    char **error = &run->grow->result.error;
    LP_AUTO(lp_freep) char *earlier = *error;
    *error = lp_format("%s%s%s", earlier ? earlier : "", earlier ? "; " : "", text);
    free(text);
}

/* A failure here is not lost: the last save fails in the same way, and reports it. */
static void save(struct experiment *run)
{
    const char *path = run->grow->save_path;
    uint64_t start_ns = lp_now_ns();
    struct lp_error err;
    if (path && !lp_atomic_file_is_stream(path)) {
        analyse(run->grow, &run->reading);
        lp_result_json_save(path, &run->grow->result, &err);
    }
    uint64_t now_ns = lp_now_ns();
    run->save_ns = now_ns + LP_MAX(SAVE_EVERY_NS, SAVE_COST_RATIO * (now_ns - start_ns));
}

static void between_items(struct experiment *run, const char *verb, uint32_t done, uint32_t count)
{
    uint64_t now_ns = lp_now_ns();
    if (done == 0 || now_ns >= run->show_ns) {
        run->show_ns = now_ns + SHOW_EVERY_NS;
        LP_AUTO(lp_freep) char *subject = lp_format("%s %u %s", verb, count, run->plan->items);
        const struct lp_progress_event event = {LP_PHASE_PREPARE, subject,
                                                .fraction = (double)done / count};
        run->grow->progress->show(run->grow->progress, &event);
    }
    if (now_ns >= run->save_ns)
        save(run);
}

static int run_phase(const struct pass *pass, enum lp_grow_phase phase, struct lp_error *err)
{
    const struct lp_grow_entries *entries = &pass->state->plan->phases[phase];
    return run_pass(pass, entries->items, entries->count, err);
}

static int time_control(const struct pass *pass, struct lp_error *err)
{
    const struct lp_grow_entry *no_op = &pass->state->plan->no_op;
    return no_op->run ? run_pass(pass, no_op, 1, err) : 0;
}

static void clear_acted(struct entry_state *entry_states, struct lp_grow_entries entries)
{
    for (size_t i = 0; i < entries.count; i++) {
        entry_states[entries.items[i].number].acted = false;
        clear_acted(entry_states, entries.items[i].children);
    }
}

/* If nothing of it succeeded there is nothing of ours to remove: the command may have failed
 * because something of that name was there before. */
static void remove_half_made(struct experiment *run, struct pass pass)
{
    struct lp_error err;
    pass.undoing = pass.partial = pass.untimed = true;
    uint64_t failed_before = run->state.failed_commands;
    if (has_acted(&run->state, run->plan->phases[LP_GROW_ADD]) &&
        run_phase(&pass, LP_GROW_REMOVE, &err) < 0 && run->state.failed_commands > failed_before)
        lp_warnings_add(&run->warnings, "maybe_left",
                        "item %u was only half added, and part of it may be left: %s", pass.n,
                        err.text);
}

/* Past the plan's count, items are added in rounds that each double their number. Gives how many
 * there are to be, which is no more than now once it is time to stop. */
static uint32_t next_goal(struct experiment *run, uint32_t goal, uint64_t start_ns)
{
    const struct lp_grow_plan *plan = run->plan;
    const uint32_t added = run->added_count;
    if (!plan->budget_ns || added < plan->count)
        return goal;
    const bool spent = lp_now_ns() - start_ns >= plan->budget_ns;
    if (added < goal && !spent)
        return goal;
    analyse(run->grow, &run->reading);
    const uint32_t most = (uint32_t)fmin(plan->max_count, run->grow->options.at);
    if (lp_scale_of(&run->grow->result)->settled && added >= LEAST_SETTLED)
        return added;
    if (!spent && added < most)
        return LP_MIN(2 * added, most);
    lp_warnings_add(&run->warnings, "not_settled",
                    "the long pole is not settled at %u %s, where %s", added, plan->items,
                    spent ? "the budget was spent" : "max_count or --at was reached");
    return added;
}

static void add_items(struct experiment *run)
{
    struct lp_error err;
    const uint64_t start_ns = lp_now_ns();
    uint32_t goal = run->plan->count;
    for (uint32_t n = 1; !lp_interrupt_signal() && n <= (goal = next_goal(run, goal, start_ns));
         n++) {
        between_items(run, "adding", n - 1, goal);
        char **own = lp_alloc_array(run->plan->values.count, sizeof(*own));
        *LP_APPEND(run->items, run->item_count) = own;
        const struct pass pass = {&run->state, n, own, .scale = n};
        clear_acted(run->state.entry_states, run->plan->phases[LP_GROW_ADD]);
        int rc = time_control(&pass, &err);
        if (rc == 0)
            rc = run_phase(&pass, LP_GROW_ADD, &err);
        if (rc < 0 && rc != -EINTR)
            add_error(run, lp_format("adding item %u: %s", n, err.text));
        if (rc < 0) {
            remove_half_made(run, pass);
            return;
        }
        run->added_count = n;
    }
}

static void remove_items(struct experiment *run)
{
    struct lp_error err;
    uint32_t stuck = 0; /* They still count towards the scale. */
    struct {
        uint32_t count, first, last;
    } left = {0};
    for (uint32_t n = run->added_count; n > 0; n--) {
        between_items(run, "removing", run->added_count - n, run->added_count);
        const struct pass pass = {&run->state, n, run->items[n - 1], n + stuck, .undoing = true};
        time_control(&pass, &err); /* If it fails it is counted, and removing matters more. */
        uint64_t failed_before = run->state.failed_commands;
        if (run_phase(&pass, LP_GROW_REMOVE, &err) < 0 && stuck++ == 0)
            add_error(run, lp_format("removing item %u: %s", n, err.text));
        if (run->state.failed_commands > failed_before) {
            left.count++;
            left.first = n;
            left.last = LP_MAX(left.last, n);
        }
    }
    if (left.count == 1)
        add_error(run, lp_format("item %u may be left behind", left.first));
    else if (left.count > 1)
        add_error(run, lp_format("%u of the items %u to %u may be left behind", left.count,
                                 left.first, left.last));
}

static void run_all(struct experiment *run)
{
    struct lp_error err;
    struct pass once = {&run->state, .untimed = true};
    journal_update(&once);
    int rc = run_phase(&once, LP_GROW_SETUP, &err);
    if (rc < 0 && rc != -EINTR)
        add_error(run, lp_format("setup: %s", err.text));
    if (rc == 0) {
        add_items(run);
        /* The user may kill the run before removal ends. */
        if (run->added_count != run->plan->count)
            save(run);
        if (run->plan->remove)
            remove_items(run);
    }
    once.undoing = true;
    once.partial = rc < 0;
    if ((rc == 0 || has_acted(&run->state, run->plan->phases[LP_GROW_SETUP])) &&
        run_phase(&once, LP_GROW_TEARDOWN, &err) < 0)
        add_error(run, lp_format("teardown: %s", err.text));
    if (lp_openstack_session_close(run->state.session, run->grow->progress, &err) < 0)
        add_error(run, lp_strdup(err.text));
    if (lp_kube_operations_close(run->state.cluster, run->grow->progress, &err) < 0)
        add_error(run, lp_strdup(err.text));
}

int lp_grow_run(struct lp_grow *grow, struct lp_error *err)
{
    static const struct lp_timings_options plain = {0};
    const struct lp_grow_plan *plan = grow->plan;
    if (plan->isolate && lp_isolate(err) < 0)
        return -EINVAL;
    lp_monitor_start(grow->monitor);
    LP_AUTO(experiment_done) struct experiment run = {grow, plan, .save_ns = lp_now_ns() + LP_S};
    run.reading = (struct lp_timings_reading){
        .options = &plain,
        .warnings = &run.warnings,
        .calls = &run.calls,
        .file_count = 1,
        .name = plan->name ? plan->name : "the experiment",
        .format = "grow",
    };
    run.state = (struct state){
        .plan = plan,
        .monitor = grow->monitor,
        .reading = &run.reading,
        .entry_states = lp_alloc_array(plan->entry_count, sizeof(struct entry_state)),
        .shared = lp_alloc_array(plan->values.count, sizeof(char *)),
    };
    run.state.shared[LP_GROW_VALUE_RUN_ID] = lp_strdup(grow->result.run_id);
    /* What isolated commands made ends with the run, and they must never run outside. */
    bool undoes = (plan->remove || plan->teardown) && !plan->isolate;
    int rc = undoes ? lp_undo_create(&run.state.journal, err) : 0;
    if (rc == 0 && plan->uses_openstack)
        rc = lp_openstack_session_open(plan->cloud, grow->result.run_id, &run.state.session, err);
    const struct lp_kube_needs needs = lp_grow_plan_cluster(plan);
    if (rc == 0 && plan->uses_kubernetes &&
        (rc = lp_kube_operations_open(&needs, grow->result.run_id, &run.warnings,
                                      &run.state.cluster, err)) < 0)
        lp_openstack_session_close(run.state.session, NULL, &(struct lp_error){0});
    if (rc < 0)
        return rc;

    if (run.state.session)
        lp_openstack_session_describe(run.state.session, &grow->result.staging);
    grow->result.status = LP_STATUS_INCOMPLETE;
    run_all(&run);
    analyse(grow, &run.reading);
    grow->error_output = run.state.error_output;
    if (lp_interrupt_signal())
        grow->result.status = LP_STATUS_INTERRUPTED;
    else if (!grow->result.error)
        grow->result.status = LP_STATUS_COMPLETE;
    return 0;
}
