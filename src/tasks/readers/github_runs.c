/* Puts GitHub's jobs together into runs: an id that lasts over attempts, and edges from `needs`. */
#include <stdlib.h>

#include "tasks/readers/github_workflow.h"
#include "tasks/readers/readers.h"

/* A job of the workflow file, which ends when all the recorded jobs that came from it have. */
struct join {
    const struct lp_workflow *workflow;
    size_t job;
    struct lp_slice callers; /* "build (arm) / ": each leg of a caller has its own callee. */
    bool needed, added;
    uint32_t *members;
    size_t member_count;
};

struct joins {
    struct lp_interner ids;
    struct join *items;
};

struct linker {
    struct lp_ci_jobs *jobs;
    struct lp_task_set *set;
    struct lp_workflows workflows;
    /* Names repeat from run to run, and matching is slow. The keys are a workflow and a name. */
    struct lp_interner matched;
    struct lp_workflow_match *matches;
    size_t unmatched_jobs, unmatched_runs;
    uint32_t first_unmatched;
};

static const struct lp_workflow_match *match_of(struct linker *linker, size_t workflow,
                                                uint32_t name)
{
    const uint32_t key[] = {(uint32_t)workflow, name};
    uint32_t count = linker->matched.count;
    uint32_t number =
        lp_interner_add(&linker->matched, (struct lp_slice){(const char *)key, sizeof key});
    if (number == count)
        *LP_APPEND(linker->matches, count) =
            lp_workflow_match(&linker->workflows, &linker->workflows.items[workflow],
                              lp_ci_jobs_text(linker->jobs, name).data);
    return &linker->matches[number];
}

/* The file with the run's name, or else the one that explains most of its jobs, and over half. */
static bool choose_workflow(struct linker *linker, struct lp_ci_run run, size_t *out)
{
    size_t best = 0;
    for (size_t w = 0; w < linker->workflows.count; w++) {
        const char *name = linker->workflows.items[w].name;
        size_t real = 0, explained = 0;
        for (size_t i = 0; i < run.count; i++) {
            real += !run.jobs[i].left_out;
            explained +=
                !run.jobs[i].left_out && match_of(linker, w, run.jobs[i].name)->literal > 0;
        }
        bool named = name && lp_slice_is(lp_ci_jobs_text(linker->jobs, run.jobs->part), name);
        size_t score = named ? run.count + 1 + explained : 2 * explained > real ? explained : 0;
        if (score > best) {
            best = score;
            *out = w;
        }
    }
    return best > 0;
}

/* Jobs that share a name. If it repeats within an attempt, they are told apart by their labels,
 * and then by their order. One listed twice gets the same id, and so counts as a duplicate. */
static void give_ids(struct lp_ci_jobs *jobs, struct lp_ci_run same)
{
    bool repeats = false, pools_differ = false;
    for (size_t i = 1; i < same.count; i++) {
        const struct lp_ci_job *job = &same.jobs[i], *before = job - 1;
        pools_differ |= job->attempt == before->attempt && job->pool != before->pool;
        repeats |= job->attempt == before->attempt && job->number != before->number;
    }
    LP_AUTO(lp_interner_done) struct lp_interner kinds = {0};
    LP_AUTO(lp_freep) uint32_t *seen = lp_alloc_array(same.count, sizeof *seen);
    for (size_t i = 0; i < same.count; i++) {
        struct lp_ci_job *job = &same.jobs[i];
        if (!repeats && !pools_differ) {
            job->id = job->name;
            continue;
        }
        if (i > 0 && job->attempt == job[-1].attempt && job->number == job[-1].number &&
            job->pool == job[-1].pool) {
            job->id = job[-1].id;
            continue;
        }
        const uint32_t key[] = {job->attempt, job->pool};
        uint32_t ordinal =
            ++seen[lp_interner_add(&kinds, (struct lp_slice){(const char *)key, sizeof key})];
        const char *name = lp_ci_jobs_text(jobs, job->name).data;
        LP_AUTO(lp_freep)
        char *labelled = pools_differ
                             ? lp_format("%s [%s]", name, lp_ci_jobs_text(jobs, job->pool).data)
                             : lp_strdup(name);
        LP_AUTO(lp_freep) char *numbered = lp_format("%s #%u", labelled, ordinal);
        job->id = lp_ci_jobs_keep(jobs, lp_slice_of(ordinal > 1 ? numbered : labelled));
    }
}

static uint32_t join_of(struct joins *joins, const struct lp_workflow *workflow, size_t job,
                        struct lp_slice callers)
{
    LP_AUTO(lp_freep)
    char *id = lp_format("(end of %.*s%s)", LP_SLICE_ARGUMENTS(callers), workflow->jobs[job].key);
    uint32_t count = joins->ids.count, number = lp_interner_add(&joins->ids, lp_slice_of(id));
    if (number == count)
        *LP_APPEND(joins->items, count) =
            (struct join){.workflow = workflow, .job = job, .callers = callers};
    return number;
}

/* Links what was added last to everything that a join's job needs. */
static void link_needs(struct linker *linker, struct joins *joins, uint32_t number)
{
    struct join join = joins->items[number];
    const struct lp_workflow_job *job = &join.workflow->jobs[join.job];
    for (size_t i = 0; i < job->need_count; i++) {
        uint32_t need = join_of(joins, join.workflow, job->needs[i], join.callers);
        joins->items[need].needed = true;
        lp_task_set_link(linker->set, LP_TASK_NEEDS, lp_interner_slice(&joins->ids, need),
                         LP_TASK_NO_TIME);
    }
}

static void link_job(struct linker *linker, struct joins *joins, const struct lp_ci_job *job,
                     size_t workflow)
{
    const struct lp_workflow_match *match = match_of(linker, workflow, job->name);
    if (match->depth == 0 && !job->left_out && linker->unmatched_jobs++ == 0)
        linker->first_unmatched = job->name;
    bool is_work = !job->left_out || strcmp(job->left_out, "not_a_job") != 0;
    for (size_t i = 0; is_work && i < match->depth; i++) {
        const struct lp_workflow_level *level = &match->levels[i];
        struct lp_slice callers = {lp_ci_jobs_text(linker->jobs, job->name).data, level->offset};
        uint32_t number = join_of(joins, level->workflow, level->job, callers);
        struct join *join = &joins->items[number];
        if (join->member_count == 0 || join->members[join->member_count - 1] != job->id)
            *LP_APPEND(join->members, join->member_count) = job->id;
        link_needs(linker, joins, number);
    }
}

/* A needed job that was not recorded stands for its own needs, which may need more joins. */
static void add_joins(struct linker *linker, struct joins *joins, struct lp_slice version)
{
    for (bool added = true; added;) {
        added = false;
        for (uint32_t i = 0; i < joins->ids.count; i++) {
            struct lp_slice id = lp_interner_slice(&joins->ids, i);
            if (!joins->items[i].needed || joins->items[i].added)
                continue;
            added = joins->items[i].added = true;
            lp_task_set_add_join(linker->set, id, version);
            for (size_t m = 0; m < joins->items[i].member_count; m++)
                lp_task_set_link(linker->set, LP_TASK_NEEDS,
                                 lp_ci_jobs_text(linker->jobs, joins->items[i].members[m]),
                                 LP_TASK_NO_TIME);
            if (joins->items[i].member_count == 0)
                link_needs(linker, joins, i);
        }
    }
}

static void add_run(struct linker *linker, struct lp_ci_run run)
{
    for (size_t first = 0, end = 0; first < run.count; first = end) {
        while (end < run.count && run.jobs[end].name == run.jobs[first].name)
            end++;
        give_ids(linker->jobs, (struct lp_ci_run){run.jobs + first, end - first});
    }
    size_t workflow = 0;
    bool has_workflow = choose_workflow(linker, run, &workflow);
    linker->unmatched_runs += !has_workflow;

    struct joins joins = {0};
    for (size_t i = 0; i < run.count; i++) {
        lp_ci_jobs_put(linker->jobs, &run.jobs[i], linker->set);
        if (has_workflow)
            link_job(linker, &joins, &run.jobs[i], workflow);
    }
    add_joins(linker, &joins, lp_ci_jobs_text(linker->jobs, run.jobs->run));
    for (uint32_t i = 0; i < joins.ids.count; i++)
        free(joins.items[i].members);
    free(joins.items);
    lp_interner_done(&joins.ids);
}

static void disclose(const struct linker *linker)
{
    if (linker->jobs->count == 0 && linker->workflows.count > 0)
        lp_task_set_note(linker->set,
                         "--workflow was not used: no file holds GitHub Actions jobs.");
    if (linker->unmatched_runs > 0 && linker->workflows.count == 0)
        lp_task_set_note(linker->set,
                         "GitHub does not list what a job needs. The waits stand, but without "
                         "--workflow the critical path is only the longest job.");
    else if (linker->unmatched_runs > 0)
        lp_task_set_note(linker->set,
                         "No --workflow file fits %zu of the runs, so those have no edges.",
                         linker->unmatched_runs);
    if (linker->unmatched_jobs > 0)
        lp_task_set_note(
            linker->set,
            "The name of %zu of the jobs fits no job of the workflow file, or several, "
            "so those have no edges; the first is \"%s\".",
            linker->unmatched_jobs, lp_ci_jobs_text(linker->jobs, linker->first_unmatched).data);
}

int lp_github_finish(struct lp_task_reading *reading)
{
    struct linker linker = {.jobs = &reading->github, .set = reading->set};
    int rc = lp_workflows_read(reading->options->workflows, reading->options->workflow_count,
                               &linker.workflows, reading->err);
    lp_ci_jobs_sort(linker.jobs);
    for (struct lp_ci_run run = {0}; rc == 0 && lp_ci_jobs_next_run(linker.jobs, &run);)
        add_run(&linker, run);
    disclose(&linker);
    lp_workflows_done(&linker.workflows);
    lp_interner_done(&linker.matched);
    free(linker.matches);
    return rc;
}
