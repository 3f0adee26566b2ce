#include "tasks/readers/inferred_edges.h"

#include <stdlib.h>

#include "tasks/analysis/sort.h"

/* Times are often cut to whole seconds, and come from two clocks. */
#define SKEW_NS LP_SECOND_NS
/* Where only a start is known, a longer gap before it says nothing about its cause. */
#define LONGEST_GAP_NS LP_MINUTE_NS
/* How far back the rest of a matrix is looked for. GitHub allows 256 legs. */
#define MOST_LOOKED_AT 1024
#define MOST_NEEDS 64

/* That the jobs of one stem may need those of another. */
struct need {
    uint32_t stem;
    bool refuted; /* In some version, one was released before such a job had finished. */
};

/* What the legs of a matrix share. */
struct stem {
    struct need *needs;
    size_t need_count;
    /* In the version that is being looked at. */
    int64_t finish_ns; /* Of its last first attempt, or INT64_MIN. */
    bool followed;     /* Its finish released another job. */
    bool wanted;       /* By the job that is being linked. */
};

struct inference {
    struct lp_task_set *set;
    uint32_t first;
    uint32_t *stem_of; /* For each task from `first` on. */
    struct stem *stems;
    uint32_t stem_count;
};

static void inference_done(struct inference *inference)
{
    for (uint32_t i = 0; i < inference->stem_count; i++)
        free(inference->stems[i].needs);
    free(inference->stems);
    free(inference->stem_of);
}

static void find_stems(struct inference *inference)
{
    const struct lp_task_set *set = inference->set;
    LP_AUTO(lp_interner_done) struct lp_interner stems = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer stem = {0};
    inference->stem_of = lp_alloc_array(set->count - inference->first, sizeof *inference->stem_of);
    for (uint32_t i = inference->first; i < set->count; i++)
        if (lp_task_is_timed(&set->tasks[i]))
            inference->stem_of[i - inference->first] = lp_interner_add(
                &stems, lp_task_stem(lp_task_set_name(set, &set->tasks[i], &text), &stem));
    inference->stem_count = stems.count;
    inference->stems = lp_alloc_array(stems.count, sizeof *inference->stems);
    for (uint32_t i = 0; i < stems.count; i++)
        inference->stems[i].finish_ns = INT64_MIN;
}

static struct stem *stem_of(const struct inference *inference, uint32_t task)
{
    return &inference->stems[inference->stem_of[task - inference->first]];
}

static int64_t released_at(const struct lp_task_set *set, uint32_t task)
{
    return LP_MAX(set->tasks[task].scheduled_ns, lp_task_set_ready_ns(set, task));
}

/* A version's used attempts, by finish. */
struct finishes {
    int64_t *at_ns;
    int64_t *open_ns; /* The first release among this attempt and those after it. */
    uint32_t *tasks;
    size_t count;
};

static void finishes_done(struct finishes *finishes)
{
    free(finishes->at_ns);
    free(finishes->open_ns);
    free(finishes->tasks);
}

static struct finishes finishes_of(const struct lp_task_set *set, uint32_t first, uint32_t end)
{
    struct finishes finishes = {
        .at_ns = lp_alloc_array(end - first, sizeof *finishes.at_ns),
        .open_ns = lp_alloc_array((size_t)(end - first) + 1, sizeof *finishes.open_ns),
        .tasks = lp_alloc_array(end - first, sizeof *finishes.tasks),
    };
    for (uint32_t i = first; i < end; i++) {
        if (lp_task_is_timed(&set->tasks[i])) {
            finishes.at_ns[finishes.count] = set->tasks[i].finish_ns;
            finishes.tasks[finishes.count++] = i;
        }
    }
    lp_sort_times(finishes.at_ns, finishes.tasks, finishes.count);
    finishes.open_ns[finishes.count] = INT64_MAX;
    for (size_t i = finishes.count; i-- > 0;)
        finishes.open_ns[i] = LP_MIN(finishes.open_ns[i + 1], released_at(set, finishes.tasks[i]));
    return finishes;
}

static size_t finished_by(const struct finishes *finishes, int64_t by_ns)
{
    size_t low = 0;
    for (size_t high = finishes->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (finishes->at_ns[middle] <= by_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Only a job's first attempt is judged. */
struct release {
    uint32_t last_attempt, first_attempt;
    int64_t at_ns;
    size_t end; /* Just after the finish that caused it; 0 if none did. */
};

static struct release release_of(const struct lp_task_set *set, const struct finishes *finishes,
                                 uint32_t last_attempt)
{
    struct release release = {.last_attempt = last_attempt, .first_attempt = last_attempt};
    while (set->tasks[release.first_attempt].earlier != LP_NO_TASK)
        release.first_attempt = set->tasks[release.first_attempt].earlier;
    const struct lp_task *task = &set->tasks[release.first_attempt];
    release.at_ns = released_at(set, release.first_attempt);
    size_t end = finished_by(finishes, release.at_ns);
    if (end == 0 || release.at_ns - finishes->at_ns[end - 1] > LONGEST_GAP_NS)
        end = finished_by(finishes, LP_MIN(release.at_ns + SKEW_NS, task->start_ns));
    while (end > 0 && set->tasks[finishes->tasks[end - 1]].start_ns >= release.at_ns)
        end--;
    if (end == 0)
        return release;
    const bool says_little = task->flags & LP_TASK_UNQUEUED ||
                             set->tasks[finishes->tasks[end - 1]].attempt < task->attempt;
    if (!says_little || release.at_ns - finishes->at_ns[end - 1] <= LONGEST_GAP_NS)
        release.end = end;
    return release;
}

static void add_need(const struct inference *inference, struct stem *stem, const struct stem *other)
{
    const uint32_t number = (uint32_t)(other - inference->stems);
    for (size_t i = 0; i < stem->need_count; i++)
        if (stem->needs[i].stem == number)
            return;
    if (other != stem && stem->need_count < MOST_NEEDS)
        LP_APPEND(stem->needs, stem->need_count)->stem = number;
}

/* The passes, each over all versions. */

static void note_cause(struct inference *inference, const struct finishes *finishes,
                       const struct release *release)
{
    if (release->end == 0)
        return;
    struct stem *cause = stem_of(inference, finishes->tasks[release->end - 1]);
    cause->followed = true;
    add_need(inference, stem_of(inference, release->last_attempt), cause);
}

/* A job that is released once all else has ended, and not by one of the first jobs, is where the
 * pipeline's branches meet. */
static void note_join(struct inference *inference, const struct finishes *finishes,
                      const struct release *release)
{
    const size_t end = release->end;
    if (end == 0 || finishes->open_ns[end] < finishes->at_ns[end - 1] - SKEW_NS ||
        release_of(inference->set, finishes, finishes->tasks[end - 1]).end == 0)
        return;
    for (size_t i = end; i-- > end - LP_MIN(end, MOST_LOOKED_AT);) {
        const struct stem *other = stem_of(inference, finishes->tasks[i]);
        if (!other->followed)
            add_need(inference, stem_of(inference, release->last_attempt), other);
    }
}

static void refute(struct inference *inference, const struct finishes *finishes,
                   const struct release *release)
{
    (void)finishes;
    const struct stem *stem = stem_of(inference, release->last_attempt);
    for (size_t i = 0; i < stem->need_count; i++)
        stem->needs[i].refuted |=
            inference->stems[stem->needs[i].stem].finish_ns > release->at_ns + SKEW_NS;
}

/* Edges lead to what started before, so there is no cycle. */
static void link_job(struct inference *inference, const struct finishes *finishes,
                     const struct release *release)
{
    const size_t end = release->end;
    if (end == 0)
        return;
    const struct stem *stem = stem_of(inference, release->last_attempt);
    const struct stem *cause = stem_of(inference, finishes->tasks[end - 1]);
    for (size_t i = 0; i < stem->need_count; i++)
        inference->stems[stem->needs[i].stem].wanted = !stem->needs[i].refuted;
    for (size_t i = end; i-- > end - LP_MIN(end, MOST_LOOKED_AT);) {
        const struct lp_task *other = &inference->set->tasks[finishes->tasks[i]];
        const struct stem *its = stem_of(inference, finishes->tasks[i]);
        if ((finishes->at_ns[i] == finishes->at_ns[end - 1] || its == cause || its->wanted) &&
            other->start_ns < release->at_ns)
            lp_task_set_link_later(inference->set, release->last_attempt, LP_TASK_INFERRED,
                                   other->id);
    }
    for (size_t i = 0; i < stem->need_count; i++)
        inference->stems[stem->needs[i].stem].wanted = false;
}

typedef void visitor(struct inference *inference, const struct finishes *finishes,
                     const struct release *release);

/* `visitors` ends with NULL. */
static void visit_version(struct inference *inference, uint32_t first, uint32_t end,
                          visitor *const *visitors)
{
    const struct lp_task_set *set = inference->set;
    LP_AUTO(finishes_done) struct finishes finishes = finishes_of(set, first, end);
    for (size_t i = 0; i < finishes.count; i++)
        if (set->tasks[finishes.tasks[i]].earlier == LP_NO_TASK)
            stem_of(inference, finishes.tasks[i])->finish_ns = finishes.at_ns[i];
    for (; *visitors; visitors++) {
        for (uint32_t i = first; i < end; i++) {
            if (!lp_task_is_timed(&set->tasks[i]) ||
                (set->tasks[i].flags & (LP_TASK_INFER | LP_TASK_REPLACED)) != LP_TASK_INFER)
                continue;
            const struct release release = release_of(set, &finishes, i);
            (*visitors)(inference, &finishes, &release);
        }
    }
    for (size_t i = 0; i < finishes.count; i++) {
        stem_of(inference, finishes.tasks[i])->finish_ns = INT64_MIN;
        stem_of(inference, finishes.tasks[i])->followed = false;
    }
}

void lp_task_set_infer_edges(struct lp_task_set *set, uint32_t first)
{
    static visitor *const passes[][3] = {{note_cause, note_join}, {refute}, {link_job}};
    LP_AUTO(inference_done) struct inference inference = {.set = set, .first = first};
    find_stems(&inference);
    for (size_t pass = 0; pass < LP_COUNT(passes); pass++) {
        for (uint32_t from = first, end = first; from < set->count; from = end) {
            while (end < set->count && set->tasks[end].version == set->tasks[from].version)
                end++;
            visit_version(&inference, from, end, passes[pass]);
        }
    }
}
