#include "scale/grow/entry.h"

#include <signal.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "scale/grow/output.h"
#include "scale/grow/substitute.h"
#include "scale/readers/log/log.h"

/* A command that is let finish leaves a known state, and the id that removing its work needs. */
#define GRACE_NS (2 * LP_S)
#define MOST_STARTS 5

static struct lp_call *call_at(const struct lp_grow_pass *pass, uint32_t call)
{
    return &pass->bench->reading->calls->items[call];
}

static uint32_t begin_call(const struct lp_grow_pass *pass, const char *name, uint32_t parent)
{
    struct lp_call *call = lp_calls_add(pass->bench->reading, lp_slice_of(name), 0);
    call->parent = parent;
    call->scale = pass->scale;
    call->start_ns = (int64_t)lp_now_ns();
    return lp_calls_last(pass->bench->reading->calls);
}

static char **slot_of(const struct lp_grow_pass *pass, uint32_t value)
{
    return value < pass->bench->plan->shared_count || !pass->own ? &pass->bench->shared[value]
                                                                 : &pass->own[value];
}

/* Takes the text. */
static void save(const struct lp_grow_pass *pass, const char *name, char *text)
{
    *slot_of(pass, lp_interner_find(&pass->bench->plan->values, lp_slice_of(name))) = text;
}

/* A command gets a process group of its own, but a Ctrl-C that comes just before that ends it. */
static bool shared_our_signal(const struct lp_process_outcome *outcome)
{
    return lp_interrupt_signal() && outcome->out_size + outcome->err_size == 0 &&
           (outcome->signal == SIGINT || outcome->signal == SIGTERM || outcome->signal == SIGHUP);
}

static int run_process(const struct lp_process_config *order, struct lp_process_outcome *outcome,
                       struct lp_error *err)
{
    for (int starts = 1;; starts++) {
        int rc = lp_process_run(order, outcome, err);
        if (rc < 0 || !shared_our_signal(outcome))
            return rc;
        outcome->interrupted = order->interruptible;
        if (order->interruptible || starts == MOST_STARTS)
            return 0;
        lp_process_outcome_done(outcome);
    }
}

static int run_command(const struct lp_grow_pass *pass, const struct lp_grow_entry *entry,
                       const struct lp_grow_values *values, uint32_t call, struct lp_error *err)
{
    struct lp_grow_bench *bench = pass->bench;
    struct lp_grow_memory *memory = &bench->memories[entry->number];
    LP_AUTO(lp_grow_command_done)
    struct lp_grow_command command = lp_grow_command_fill(values, entry->run);
    const struct lp_process_config order = {
        .argv = (const char *const *)command.argv,
        .environment = (const char *const *)command.environment,
        .timeout_ns = entry->timeout_ns ? entry->timeout_ns : bench->plan->timeout_ns,
        .interruptible = !pass->undoing,
        .grace_ns = GRACE_NS,
        .marks_output = !memory->unwatched,
    };
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = run_process(&order, &outcome, err);
    if (rc < 0)
        return rc;
    call_at(pass, call)->seconds = lp_seconds(outcome.wall_ns);
    call_at(pass, call)->cpu_s = lp_seconds(outcome.cpu_ns);
    memory->acted = outcome.status == 0;

    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    if (failure && !bench->last_words && !outcome.interrupted)
        bench->last_words = lp_grow_output_last_words(&outcome);
    if (failure)
        return lp_error_set(err, outcome.interrupted ? -EINTR : -EIO, "%s %s",
                            entry->run->items[0]->text, failure);
    memory->unwatched = !lp_grow_output_read_calls(&outcome, bench->reading, call);
    char *value = NULL;
    if (entry->save && (rc = lp_grow_output_value(&outcome, &value, err)) == 0)
        save(pass, entry->save, value);
    return rc;
}

static int run_openstack(const struct lp_grow_pass *pass, const struct lp_grow_entry *entry,
                         const struct lp_grow_values *values, uint32_t call, struct lp_error *err)
{
    LP_AUTO(lp_node_freep)
    struct lp_node *arguments = entry->with ? lp_node_copy(entry->with) : NULL;
    for (size_t i = 0; arguments && i < arguments->count; i++) {
        free(arguments->items[i]->text);
        arguments->items[i]->text = lp_grow_fill(values, entry->with->items[i]->text);
    }
    struct lp_openstack_outcome outcome = {0};
    int rc = lp_openstack_session_run(pass->bench->session, entry->openstack->text, arguments,
                                      pass->undoing, &outcome, err);
    /* Even if the wait for it failed: whatever holds it could not be removed before it. */
    pass->bench->memories[entry->number].acted = outcome.id != NULL;
    if (entry->save)
        save(pass, entry->save, LP_TAKE(outcome.id));
    free(outcome.id);
    if (rc < 0)
        return rc;
    call_at(pass, call)->seconds = lp_seconds(outcome.call_ns + outcome.wait_ns);
    if (outcome.waited) {
        /* Under a bare "call" or "wait", the roll-up would add up unrelated operations. */
        LP_AUTO(lp_freep) char *asking = lp_format("%s call", entry->openstack->text);
        LP_AUTO(lp_freep) char *waiting = lp_format("%s wait", entry->openstack->text);
        call_at(pass, begin_call(pass, asking, call))->seconds = lp_seconds(outcome.call_ns);
        call_at(pass, begin_call(pass, waiting, call))->seconds = lp_seconds(outcome.wait_ns);
    }
    return 0;
}

static int run_leaf(const struct lp_grow_pass *pass, const struct lp_grow_entry *entry,
                    uint32_t call, struct lp_error *err)
{
    const struct lp_interner *names = &pass->bench->plan->values;
    LP_AUTO(lp_freep) const char **texts = lp_alloc_array(names->count, sizeof(*texts));
    for (uint32_t i = 0; i < names->count; i++)
        texts[i] = *slot_of(pass, i);
    LP_AUTO(lp_freep) char *n = lp_format("%u", pass->n);
    texts[LP_GROW_VALUE_N] = n;
    const struct lp_grow_values values = {names, texts};
    if (!lp_grow_can_fill(&values, entry->run ? entry->run : entry->with))
        return pass->partial ? 0 : lp_error_set(err, -EIO, "a value that it needs was not saved");
    return entry->run ? run_command(pass, entry, &values, call, err)
                      : run_openstack(pass, entry, &values, call, err);
}

static int run_list(const struct lp_grow_pass *pass, const struct lp_grow_entry *entries,
                    size_t count, uint32_t parent, struct lp_error *err);

static int run_entry(const struct lp_grow_pass *pass, const struct lp_grow_entry *entry,
                     uint32_t parent, struct lp_error *err)
{
    struct lp_grow_memory *memories = pass->bench->memories;
    if (pass->partial && entry->undone && !memories[entry->undone->number].acted)
        return 0;
    uint32_t call = begin_call(pass, entry->name, parent);
    int rc = 0;
    if (entry->steps) {
        /* The sum of its steps, so that our own work between them is no part of it. */
        call_at(pass, call)->seconds = call_at(pass, call)->cpu_s = 0;
        rc = run_list(pass, entry->children.items, entry->children.count, call, err);
        for (size_t i = 0; i < entry->children.count; i++)
            memories[entry->number].acted |= memories[entry->children.items[i].number].acted;
    } else {
        rc = run_leaf(pass, entry, call, err);
        pass->bench->failed_commands += rc < 0 && entry->run;
    }
    if (parent != LP_NO_CALL) {
        call_at(pass, parent)->seconds += call_at(pass, call)->seconds;
        call_at(pass, parent)->cpu_s += call_at(pass, call)->cpu_s;
    }
    if (rc < 0)
        call_at(pass, call)->fault = rc == -EINTR ? "interrupted" : lp_call_failed;
    return rc < 0 ? lp_error_wrap(err, rc, "%s", entry->name) : 0;
}

static int run_list(const struct lp_grow_pass *pass, const struct lp_grow_entry *entries,
                    size_t count, uint32_t parent, struct lp_error *err)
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

int lp_grow_pass_run(const struct lp_grow_pass *pass, const struct lp_grow_entry *entries,
                     size_t count, struct lp_error *err)
{
    struct lp_calls *calls = pass->bench->reading->calls;
    size_t before = calls->count;
    int rc = run_list(pass, entries, count, LP_NO_CALL, err);
    if (pass->untimed)
        calls->count = before;
    return rc;
}
