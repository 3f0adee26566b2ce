/* `longpole cleanup`: finds the runs that died and left something, and has each one's provider
 * remove it. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/journal.h"
#include "base/sanitize.h"
#include "command/arguments.h"
#include "providers/local/teardown.h"
#include "providers/redis_acl.h"
#include "providers/undo.h"
#include "report/words.h"

/* A process that was killed a moment ago holds its lock until it has finished dying. */
#define DYING_NS LP_S
#define POLL_NS (10 * LP_MS)

struct resource {
    char *kind, *name;
};

struct run {
    struct lp_cleanup cleanup; /* The request, with this run's id. */
    char *run_id;
    char *provider; /* NULL where it had none, or that is not known. */
    bool has_journal;
    bool alive; /* And so left alone. */
    struct resource *resources;
    size_t resource_count;
    char *error; /* Why something may remain, or NULL. */
};

struct report {
    struct run *runs;
    size_t count;
};

static void note_resource(struct lp_cleanup *cleanup, const char *kind, const char *name)
{
    struct run *run = LP_CONTAINER(cleanup, struct run, cleanup);
    *LP_APPEND(run->resources, run->resource_count) =
        (struct resource){lp_strdup(kind), lp_strdup(name)};
}

static void note_error(struct run *run, const struct lp_error *err)
{
    if (!run->error)
        run->error = lp_strdup(err->text);
}

static void remove_resources(struct run *run, const char *owner, struct lp_journal *journal)
{
    const struct lp_provider *provider = lp_provider_find(owner);
    struct lp_error err;
    int rc = 0;
    if (strcmp(owner, LP_JOURNAL_DISK) == 0) {
        rc = lp_sweep_clean_up(&run->cleanup, journal, &err);
    } else if (strcmp(owner, LP_JOURNAL_UNDO) == 0) {
        rc = lp_undo_clean_up(&run->cleanup, journal, &err);
    } else if (provider && provider->clean_up) {
        free(run->provider);
        run->provider = lp_strdup(owner);
        rc = provider->clean_up(&run->cleanup, journal, &err);
    } else {
        rc = lp_error_set(&err, -ENOTSUP,
                          "this build has no %s provider; use the `longpole` that made the run",
                          owner);
    }
    if (rc < 0)
        note_error(run, &err);
    else if (journal && !run->cleanup.dry_run)
        lp_journal_delete(journal);
}

static void clean_journal(struct run *run, const char *path, uint64_t deadline_ns)
{
    struct lp_error err;
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = NULL;
    const struct timespec pause = lp_timespec(POLL_NS);
    int rc = 0;
    while ((rc = lp_journal_adopt(path, &journal, &err)) == -EBUSY && lp_now_ns() < deadline_ns)
        nanosleep(&pause, NULL);
    if (rc == 0)
        remove_resources(run, journal->owner, journal);
    else if (rc == -EBUSY)
        run->alive = !run->provider; /* Otherwise it is an agent's, which a dry run left running. */
    else if (rc != -ENOENT)
        note_error(run, &err);
    run->has_journal |= rc == 0;
}

/* For a run without a journal: asks each provider that can find its resources by the id alone. */
static void search_clouds(struct run *run)
{
    for (size_t i = 0; lp_providers[i]; i++)
        if (lp_providers[i]->can_search && lp_providers[i]->can_search(&run->cleanup))
            remove_resources(run, lp_provider_names[i], NULL);
    if (run->cleanup.cloud && !run->provider)
        run->error = lp_strdup("this build cannot call a cloud; use `longpole cleanup`");
}

/* The provider's journal comes first: its agents must have stopped before their folders go, and
 * while it is locked the whole run is alive. */
static void clean_run(const struct lp_cleanup *request, struct run *run,
                      const struct lp_node *paths, uint64_t deadline_ns)
{
    run->cleanup = *request;
    run->cleanup.run_id = run->run_id;
    LP_AUTO(lp_freep)
    char *own = lp_format("%s/%s" LP_JOURNAL_SUFFIX, paths->location, run->run_id);
    clean_journal(run, own, deadline_ns);
    for (size_t i = 0; !run->alive && i < paths->count; i++) {
        const char *path = paths->items[i]->text;
        LP_AUTO(lp_freep) char *run_id = lp_journal_run_of(path);
        if (strcmp(run_id, run->run_id) == 0 && strcmp(path, own) != 0)
            clean_journal(run, path, deadline_ns);
    }
    if (request->run_id && !run->has_journal && !run->alive)
        search_clouds(run);
}

/* Takes the id. */
static void add_run(struct report *report, char *run_id)
{
    for (size_t i = 0; i < report->count; i++) {
        if (strcmp(report->runs[i].run_id, run_id) == 0) {
            free(run_id);
            return;
        }
    }
    LP_APPEND(report->runs, report->count)->run_id = run_id;
}

/* A request without an id is for every dead run. One run's failure is in the report, and does not
 * stop the others. A run that has no journal is looked for by its id, in the cloud that the request
 * or the environment names. */
static int clean_runs(const struct lp_cleanup *request, struct report *report, struct lp_error *err)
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

static void report_done(struct report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        struct run *run = &report->runs[i];
        for (size_t j = 0; j < run->resource_count; j++) {
            free(run->resources[j].kind);
            free(run->resources[j].name);
        }
        free(run->resources);
        free(run->run_id);
        free(run->provider);
        free(run->error);
    }
    free(report->runs);
    *report = (struct report){0};
}

/* The command. */

static const struct lp_flag flags[] = {
    {"dry-run", .help = "List what would be removed, and touch nothing."},
    {"cloud", .value = "NAME",
     .help = "A name in clouds.yaml, or an openrc file, for a run whose journal is lost."},
    {0},
};

struct totals {
    size_t resources, runs, alive, failed;
};

static struct totals add_up(const struct report *report)
{
    struct totals totals = {0};
    for (size_t i = 0; i < report->count; i++) {
        const struct run *run = &report->runs[i];
        totals.resources += run->resource_count;
        totals.runs += run->resource_count > 0;
        totals.alive += run->alive;
        totals.failed += run->error != NULL;
    }
    return totals;
}

static void print_answer(const struct lp_cleanup *request, const struct totals *totals)
{
    if (totals->failed)
        printf("Something of %zu run%s may remain.\n", totals->failed,
               lp_words_plural(totals->failed));
    if (totals->resources)
        printf("%s %zu thing%s that %zu run%s left.\n",
               request->dry_run ? "Would remove"
               : totals->failed ? "Found"
                                : "Removed",
               totals->resources, lp_words_plural(totals->resources), totals->runs,
               lp_words_plural(totals->runs));
    else if (!totals->failed)
        puts("Nothing to remove.");
}

static void print_run(const struct run *run)
{
    if (!run->alive && run->resource_count == 0)
        return;
    LP_AUTO(lp_freep) char *id = lp_sanitize_line(run->run_id);
    printf("\nrun %s", id);
    if (run->provider)
        printf(" (%s)", run->provider);
    puts(run->alive ? " is still going, and was left alone" : "");
    for (size_t i = 0; i < run->resource_count; i++) {
        LP_AUTO(lp_freep)
        char *raw = lp_format("%-14s %s", run->resources[i].kind, run->resources[i].name);
        LP_AUTO(lp_freep) char *line = lp_sanitize_line(raw);
        printf("  %s\n", line);
    }
}

static void print_hint(const struct run *run)
{
    LP_AUTO(lp_freep) char *folder = lp_journal_folder();
    if (!run->provider && !run->error && !run->has_journal)
        printf("No journal of that run is in %s.\n"
               "If it ran on a cloud, --cloud NAME looks for it there by its id.\n",
               folder);
}

static int run_command(const struct lp_arguments *arguments)
{
    const struct lp_cleanup request = {
        .found = note_resource,
        .run_id = arguments->operand_count ? arguments->operands[0] : NULL,
        .dry_run = lp_arguments_has(arguments, "dry-run"),
        .cloud = lp_arguments_value(arguments, "cloud"),
    };
    struct lp_error err;
    LP_AUTO(report_done) struct report report = {0};
    int rc = clean_runs(&request, &report, &err);
    if (rc == 0 && request.run_id && report.runs[0].alive)
        rc = lp_error_invalid(&err,
                              "run %s is still going; Ctrl-C or kill ends it, and it then "
                              "cleans up by itself",
                              request.run_id);
    if (rc < 0)
        return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);

    const struct totals totals = add_up(&report);
    print_answer(&request, &totals);
    if (request.run_id)
        print_hint(&report.runs[0]);
    for (size_t i = 0; i < report.count; i++)
        print_run(&report.runs[i]);
    fflush(stdout);
    for (size_t i = 0; i < report.count; i++) {
        if (report.runs[i].error) {
            lp_error_write(&err, 0, "run %s: %s", report.runs[i].run_id, report.runs[i].error);
            lp_command_fail(LP_EXIT_INCOMPLETE, &err);
        }
    }
    return totals.failed ? LP_EXIT_INCOMPLETE : LP_EXIT_OK;
}

const struct lp_command lp_command_cleanup = {
    .name = "cleanup",
    .summary = "Remove what killed runs left, here and in a cloud",
    .operands = "[RUN_ID]",
    .operands_max = 1,
    .flags = {flags},
    .example = "longpole cleanup --dry-run",
    .run = run_command,
};
