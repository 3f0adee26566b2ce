#include "scale/grow/grow.h"

#include <stdlib.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "result/result_json.h"
#include "scale/grow/entry.h"
#include "scale/grow/findings.h"
#include "scale/grow/isolate.h"

#define SHOW_EVERY_NS (200 * LP_MS)
#define SAVE_EVERY_NS (5 * LP_S)
/* Saving waits at least this many times as long as it last took. */
#define SAVE_PATIENCE 50

struct experiment {
    struct lp_grow *grow;
    const struct lp_grow_plan *plan;
    struct lp_grow_bench bench;
    struct lp_calls calls;
    struct lp_warnings warnings;
    struct lp_timings_reading reading;
    char ***items; /* The values of each that was begun. */
    size_t item_count;
    uint32_t whole;            /* Items that were added in full. */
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
    values_free(run->bench.shared, run->plan->values.count);
    free(run->bench.memories);
    lp_calls_done(&run->calls);
    lp_warnings_done(&run->warnings);
    lp_reasons_done(&run->reading.left_out);
}

void lp_grow_done(struct lp_grow *grow)
{
    lp_result_done(&grow->result);
    free(grow->last_words);
}

/* Takes the text. */
static void add_error(struct experiment *run, char *text)
{
    char **error = &run->grow->result.error;
    LP_AUTO(lp_freep) char *earlier = *error;
    *error = lp_format("%s%s%s", earlier ? earlier : "", earlier ? "; " : "", text);
    free(text);
}

/* A failure here is not lost: the last save meets it too, and reports it. */
static void save(struct experiment *run)
{
    const char *path = run->grow->save_path;
    uint64_t start_ns = lp_now_ns();
    struct lp_error err;
    if (path && !lp_atomic_file_is_stream(path)) {
        lp_grow_find(run->grow, &run->reading);
        lp_result_json_save(path, &run->grow->result, &err);
    }
    uint64_t now_ns = lp_now_ns();
    run->save_ns = now_ns + LP_MAX(SAVE_EVERY_NS, SAVE_PATIENCE * (now_ns - start_ns));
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

static int run_phase(const struct lp_grow_pass *pass, enum lp_grow_phase phase,
                     struct lp_error *err)
{
    const struct lp_grow_entries *entries = &pass->bench->plan->phases[phase];
    return lp_grow_pass_run(pass, entries->items, entries->count, err);
}

static int time_control(const struct lp_grow_pass *pass, struct lp_error *err)
{
    const struct lp_grow_entry *no_op = &pass->bench->plan->no_op;
    return no_op->run ? lp_grow_pass_run(pass, no_op, 1, err) : 0;
}

static void forget_acts(struct lp_grow_memory *memories, struct lp_grow_entries entries)
{
    for (size_t i = 0; i < entries.count; i++) {
        memories[entries.items[i].number].acted = false;
        forget_acts(memories, entries.items[i].children);
    }
}

static bool any_acted(const struct experiment *run, enum lp_grow_phase phase)
{
    bool acted = false;
    for (size_t i = 0; i < run->plan->phases[phase].count; i++)
        acted |= run->bench.memories[run->plan->phases[phase].items[i].number].acted;
    return acted;
}

/* If nothing of it succeeded there is nothing of ours to remove: the command may have failed
 * because something of that name was there before. */
static void remove_half_made(struct experiment *run, struct lp_grow_pass pass)
{
    struct lp_error err;
    pass.undoing = pass.partial = pass.untimed = true;
    uint64_t failed_before = run->bench.failed_commands;
    if (any_acted(run, LP_GROW_ADD) && run_phase(&pass, LP_GROW_REMOVE, &err) < 0 &&
        run->bench.failed_commands > failed_before)
        lp_warnings_add(&run->warnings, "maybe_left",
                        "item %u was only half added, and part of it may be left: %s", pass.n,
                        err.text);
}

static void add_items(struct experiment *run)
{
    struct lp_error err;
    for (uint32_t n = 1; n <= run->plan->count && !lp_interrupt_signal(); n++) {
        between_items(run, "adding", n - 1, run->plan->count);
        char **own = lp_alloc_array(run->plan->values.count, sizeof(*own));
        *LP_APPEND(run->items, run->item_count) = own;
        const struct lp_grow_pass pass = {&run->bench, n, own, .scale = n};
        forget_acts(run->bench.memories, run->plan->phases[LP_GROW_ADD]);
        int rc = time_control(&pass, &err);
        if (rc == 0)
            rc = run_phase(&pass, LP_GROW_ADD, &err);
        if (rc < 0 && rc != -EINTR)
            add_error(run, lp_format("adding item %u: %s", n, err.text));
        if (rc < 0) {
            remove_half_made(run, pass);
            return;
        }
        run->whole = n;
    }
}

static void remove_items(struct experiment *run)
{
    struct lp_error err;
    uint32_t stuck = 0; /* They still count towards the scale. */
    struct {
        uint32_t count, first, last;
    } left = {0};
    for (uint32_t n = run->whole; n > 0; n--) {
        between_items(run, "removing", run->whole - n, run->whole);
        const struct lp_grow_pass pass = {&run->bench, n, run->items[n - 1], n + stuck,
                                          .undoing = true};
        time_control(&pass, &err); /* If it fails it is counted, and removing matters more. */
        uint64_t failed_before = run->bench.failed_commands;
        if (run_phase(&pass, LP_GROW_REMOVE, &err) < 0 && stuck++ == 0)
            add_error(run, lp_format("removing item %u: %s", n, err.text));
        if (run->bench.failed_commands > failed_before) {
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
    struct lp_grow_pass once = {&run->bench, .untimed = true};
    int rc = run_phase(&once, LP_GROW_SETUP, &err);
    if (rc < 0 && rc != -EINTR)
        add_error(run, lp_format("setup: %s", err.text));
    if (rc == 0) {
        add_items(run);
        if (run->whole < run->plan->count) /* Whoever is waiting may not wait for the rest. */
            save(run);
        if (run->plan->remove)
            remove_items(run);
    }
    once.undoing = true;
    once.partial = rc < 0;
    if ((rc == 0 || any_acted(run, LP_GROW_SETUP)) && run_phase(&once, LP_GROW_TEARDOWN, &err) < 0)
        add_error(run, lp_format("teardown: %s", err.text));
    if (lp_openstack_session_close(run->bench.session, run->grow->progress, &err) < 0)
        add_error(run, lp_strdup(err.text));
}

int lp_grow_carry_out(struct lp_grow *grow, struct lp_error *err)
{
    static const struct lp_timings_options plain = {0};
    const struct lp_grow_plan *plan = grow->plan;
    if (plan->isolate && lp_isolate(err) < 0)
        return -EINVAL;
    LP_AUTO(experiment_done) struct experiment run = {grow, plan, .save_ns = lp_now_ns() + LP_S};
    run.reading = (struct lp_timings_reading){
        .options = &plain,
        .warnings = &run.warnings,
        .calls = &run.calls,
        .file_count = 1,
        .name = plan->name ? plan->name : "the experiment",
        .format = "grow",
    };
    run.bench = (struct lp_grow_bench){
        .plan = plan,
        .reading = &run.reading,
        .memories = lp_alloc_array(plan->entry_count, sizeof(struct lp_grow_memory)),
        .shared = lp_alloc_array(plan->values.count, sizeof(char *)),
    };
    run.bench.shared[LP_GROW_VALUE_RUN_ID] = lp_strdup(grow->result.run_id);
    int rc = plan->uses_openstack ? lp_openstack_session_open(plan->cloud, grow->result.run_id,
                                                              &run.bench.session, err)
                                  : 0;
    if (rc < 0)
        return rc;

    grow->result.status = LP_STATUS_INCOMPLETE;
    run_all(&run);
    lp_grow_find(grow, &run.reading);
    grow->last_words = run.bench.last_words;
    if (lp_interrupt_signal())
        grow->result.status = LP_STATUS_INTERRUPTED;
    else if (!grow->result.error)
        grow->result.status = LP_STATUS_COMPLETE;
    return 0;
}
