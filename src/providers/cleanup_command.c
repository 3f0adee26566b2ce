#include "base/journal.h"
#include "base/sanitize.h"
#include "command/arguments.h"
#include "providers/cleanup.h"
#include "report/view/words.h"

static const struct lp_flag flags[] = {
    {"dry-run", .help = "List what would be removed, and touch nothing."},
    {"cloud", .value = "NAME",
     .help = "A name in clouds.yaml, or an openrc file, for a run whose journal is lost."},
    {0},
};

struct totals {
    size_t things, runs, alive, failed;
};

static struct totals add_up(const struct lp_cleanup_report *report)
{
    struct totals totals = {0};
    for (size_t i = 0; i < report->count; i++) {
        const struct lp_cleanup_run *run = &report->runs[i];
        totals.things += run->thing_count;
        totals.runs += run->thing_count > 0;
        totals.alive += run->alive;
        totals.failed += run->error != NULL;
    }
    return totals;
}

static void print_answer(const struct lp_cleanup_request *request, const struct totals *totals)
{
    if (totals->failed)
        printf("Something of %zu run%s may remain.\n", totals->failed,
               lp_words_plural(totals->failed));
    if (totals->things)
        printf("%s %zu thing%s that %zu run%s left.\n",
               request->dry_run ? "Would remove"
               : totals->failed ? "Found"
                                : "Removed",
               totals->things, lp_words_plural(totals->things), totals->runs,
               lp_words_plural(totals->runs));
    else if (!totals->failed)
        puts("Nothing to remove.");
}

static void print_run(const struct lp_cleanup_run *run)
{
    if (!run->alive && run->thing_count == 0)
        return;
    LP_AUTO(lp_freep) char *id = lp_sanitize_line(run->run_id);
    printf("\nrun %s", id);
    if (run->provider)
        printf(" (%s)", run->provider);
    puts(run->alive ? " is still going, and was left alone" : "");
    for (size_t i = 0; i < run->thing_count; i++) {
        LP_AUTO(lp_freep)
        char *raw = lp_format("%-14s %s", run->things[i].kind, run->things[i].name);
        LP_AUTO(lp_freep) char *line = lp_sanitize_line(raw);
        printf("  %s\n", line);
    }
}

static void print_hint(const struct lp_cleanup_run *run)
{
    LP_AUTO(lp_freep) char *folder = lp_journal_folder();
    if (!run->provider && !run->error && !run->has_journal)
        printf("No journal of that run is in %s.\n"
               "If it ran on a cloud, --cloud NAME looks for it there by its id.\n",
               folder);
}

static int run(const struct lp_arguments *arguments)
{
    const struct lp_cleanup_request request = {
        .run_id = arguments->operand_count ? arguments->operands[0] : NULL,
        .dry_run = lp_arguments_has(arguments, "dry-run"),
        .cloud = lp_arguments_value(arguments, "cloud"),
    };
    struct lp_error err;
    LP_AUTO(lp_cleanup_report_done) struct lp_cleanup_report report = {0};
    int rc = lp_cleanup_perform(&request, &report, &err);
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
    .run = run,
};
