#include "providers/cleanup.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "providers/local/teardown.h"
#include "providers/redis_acl.h"

/* A process that was killed a moment ago holds its lock until it has finished dying. */
#define DYING_NS LP_S
#define POLL_NS (10 * LP_MS)

struct listener {
    struct lp_cleanup cleanup;
    struct lp_cleanup_run *run;
};

static void note_thing(struct lp_cleanup *cleanup, const char *kind, const char *name)
{
    struct lp_cleanup_run *run = LP_CONTAINER(cleanup, struct listener, cleanup)->run;
    *LP_APPEND(run->things, run->thing_count) =
        (struct lp_cleanup_thing){lp_strdup(kind), lp_strdup(name)};
}

static void note_error(struct lp_cleanup_run *run, const struct lp_error *err)
{
    if (!run->error)
        run->error = lp_strdup(err->text);
}

static void remove_things(const struct lp_cleanup_request *request, struct lp_cleanup_run *run,
                          const char *owner, struct lp_journal *journal)
{
    struct listener listener = {
        .cleanup = {.run_id = run->run_id,
                    .dry_run = request->dry_run,
                    .cloud = request->cloud,
                    .found = note_thing},
        .run = run,
    };
    const struct lp_provider *provider = lp_provider_find(owner);
    struct lp_error err;
    int rc = 0;
    if (strcmp(owner, LP_JOURNAL_DISK) == 0) {
        rc = lp_sweep_clean_up(&listener.cleanup, journal, &err);
    } else if (provider && provider->clean_up) {
        free(run->provider);
        run->provider = lp_strdup(owner);
        rc = provider->clean_up(&listener.cleanup, journal, &err);
    } else {
        rc = lp_error_set(&err, -ENOTSUP,
                          "this build has no %s provider; use the `longpole` that made the run",
                          owner);
    }
    if (rc < 0)
        note_error(run, &err);
    else if (journal && !request->dry_run)
        lp_journal_delete(journal);
}

static void clean_journal(const struct lp_cleanup_request *request, struct lp_cleanup_run *run,
                          const char *path, uint64_t deadline_ns)
{
    struct lp_error err;
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = NULL;
    const struct timespec pause = lp_timespec(POLL_NS);
    int rc = 0;
    while ((rc = lp_journal_adopt(path, &journal, &err)) == -EBUSY && lp_now_ns() < deadline_ns)
        nanosleep(&pause, NULL);
    if (rc == 0)
        remove_things(request, run, journal->owner, journal);
    else if (rc == -EBUSY)
        run->alive = !run->provider; /* Otherwise it is an agent's, which a dry run left running. */
    else if (rc != -ENOENT)
        note_error(run, &err);
    run->has_journal |= rc == 0;
}

/* For a run without a journal: asks each provider that can find its resources by the id alone. */
static void search_clouds(const struct lp_cleanup_request *request, struct lp_cleanup_run *run)
{
    const struct lp_cleanup cleanup = {.run_id = run->run_id, .cloud = request->cloud};
    for (size_t i = 0; lp_providers[i]; i++)
        if (lp_providers[i]->can_search && lp_providers[i]->can_search(&cleanup))
            remove_things(request, run, lp_provider_names[i], NULL);
    if (request->cloud && !run->provider)
        run->error = lp_strdup("this build cannot call a cloud; use `longpole cleanup`");
}

/* The provider's journal comes first: its agents must have stopped before their folders go, and
 * while it is locked the whole run is alive. */
static void clean_run(const struct lp_cleanup_request *request, struct lp_cleanup_run *run,
                      const struct lp_node *paths, uint64_t deadline_ns)
{
    LP_AUTO(lp_freep)
    char *own = lp_format("%s/%s" LP_JOURNAL_SUFFIX, paths->location, run->run_id);
    clean_journal(request, run, own, deadline_ns);
    for (size_t i = 0; !run->alive && i < paths->count; i++) {
        const char *path = paths->items[i]->text;
        LP_AUTO(lp_freep) char *run_id = lp_journal_run_of(path);
        if (strcmp(run_id, run->run_id) == 0 && strcmp(path, own) != 0)
            clean_journal(request, run, path, deadline_ns);
    }
    if (request->run_id && !run->has_journal && !run->alive)
        search_clouds(request, run);
}

/* Takes the id. */
static void add_run(struct lp_cleanup_report *report, char *run_id)
{
    for (size_t i = 0; i < report->count; i++) {
        if (strcmp(report->runs[i].run_id, run_id) == 0) {
            free(run_id);
            return;
        }
    }
    LP_APPEND(report->runs, report->count)->run_id = run_id;
}

int lp_cleanup_perform(const struct lp_cleanup_request *request, struct lp_cleanup_report *report,
                       struct lp_error *err)
{
    if (request->run_id && (!lp_redis_is_name(request->run_id) || strchr(request->run_id, '.')))
        return lp_error_invalid(err,
                                "\"%s\" is not a run id, which looks like 20250131-235959-1a2b3c "
                                "and is the run_id of the run's result",
                                request->run_id);
    LP_AUTO(lp_node_freep) struct lp_node *paths = NULL;
    int rc = lp_journal_list(&paths, err);
    if (rc < 0)
        return rc;
    if (request->run_id)
        add_run(report, lp_strdup(request->run_id));
    for (size_t i = 0; !request->run_id && i < paths->count; i++)
        add_run(report, lp_journal_run_of(paths->items[i]->text));
    uint64_t deadline_ns = lp_now_ns() + DYING_NS;
    for (size_t i = 0; i < report->count; i++)
        clean_run(request, &report->runs[i], paths, deadline_ns);
    return 0;
}

void lp_cleanup_report_done(struct lp_cleanup_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        struct lp_cleanup_run *run = &report->runs[i];
        for (size_t j = 0; j < run->thing_count; j++) {
            free(run->things[j].kind);
            free(run->things[j].name);
        }
        free(run->things);
        free(run->run_id);
        free(run->provider);
        free(run->error);
    }
    free(report->runs);
    *report = (struct lp_cleanup_report){0};
}
