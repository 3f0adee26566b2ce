#include "compat/fio/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "compat/fio/clones.h"
#include "compat/put.h"
#include "plan/file.h"
#include "plan/path.h"
#include "plan/plan.h"
#include "text/format.h"
#include "text/ini.h"

#define START_POLL_NS (100 * LP_MS)
#define LONGEST_DURATION "8760h"
#define SEED_MASK ((UINT64_C(1) << 53) - 1)

struct builder {
    struct lp_fio_job *job;
    enum lp_fio_files files;
    struct lp_fio_sections sections; /* Borrowed from the job, as is the plan. */
    struct lp_warnings *warnings;
    struct lp_node *plan;
    struct lp_node *jobs; /* Borrowed from the plan. */
    struct lp_node *planned_sizes;
    /* The jobs from `previous_phase` up to `phase` are those that a new job runs after. */
    size_t previous_phase, phase;
    uint32_t next_shard, shard_count, clone_count;
    size_t first_jobs[LP_JOBS_MAX + 1];    /* Of each section so far. */
    uint64_t phase_start_ns, phase_end_ns; /* From the start of the run, by delays and runtimes. */
};

static void builder_done(struct builder *builder)
{
    lp_node_free(builder->planned_sizes);
}

static bool name_is_taken(const struct lp_node *jobs, const char *name)
{
    for (size_t i = 0; i < jobs->count; i++) {
        const char *other = lp_node_text(jobs->items[i], "name");
        if (other && strcmp(other, name) == 0)
            return true;
    }
    return false;
}

static void put_name(const struct lp_node *jobs, const struct lp_fio_value *name,
                     struct lp_node *job)
{
    for (size_t number = 1; !lp_node_get(job, "name"); number++) {
        LP_AUTO(lp_freep) char *numbered = lp_format("%s-%zu", name->text, number);
        const char *text = number == 1 ? name->text : numbered;
        if (!name_is_taken(jobs, text))
            lp_put_text(job, "name", text, name->line);
    }
}

static void put_after(const struct builder *builder, const struct lp_node *line,
                      struct lp_node *job)
{
    if (builder->phase == 0)
        return;
    struct lp_node *list = lp_node_put(job, "after", lp_node_new(LP_NODE_LIST, line->location));
    for (size_t i = builder->previous_phase; i < builder->phase; i++)
        lp_node_append(
            list, lp_node_string(lp_node_text(builder->jobs->items[i], "name"), line->location));
}

static void start_phase(struct builder *builder)
{
    builder->previous_phase = builder->phase;
    builder->phase = builder->jobs->count;
    builder->phase_start_ns = builder->phase_end_ns;
}

static void put_limit(struct builder *builder, const struct lp_node *job, const char *figure,
                      struct lp_label value, const struct lp_node *line)
{
    builder->job->has_limits = true;
    LP_AUTO(lp_freep) char *key = lp_format("%s.%s", lp_node_text(job, "name"), figure);
    lp_node_put(lp_node_get(builder->plan, "limits"), key,
                lp_node_scalar(value.text, line->location));
}

/* What makes fio fail a job. */
static void put_limits(struct builder *builder, const struct lp_fio_clones *clones,
                       const struct lp_node *job)
{
    const struct lp_fio_requests *requests = &clones->requests;
    const char *type = lp_node_text(job, "type");
    bool has_both = lp_node_get(job, "read_share") != NULL;
    bool is_plain = !lp_node_get(job, "trim") && !lp_fio_small_file_op(clones->layout.section);
    enum lp_fio_direction only_way = strstr(type, "read") ? LP_FIO_READS : LP_FIO_WRITES;
    for (enum lp_fio_direction way = LP_FIO_READS; way <= LP_FIO_WRITES; way++) {
        const struct lp_fio_value *most =
            lp_fio_paired(clones->layout.section, LP_FIO_MAX_LATENCY, way);
        const char *figure = way == LP_FIO_READS ? "read.max" : "write.max";
        if (most->number && (has_both || way == only_way))
            put_limit(builder, job, is_plain ? figure : "max",
                      lp_units_exact_integer(most->number, LP_UNIT_DURATION), most->line);
    }
    double part = (double)lp_node_get(job, "shards")->count /
                  (lp_fio_clones_take_turns(clones) ? 1 : clones->layout.file_count);
    if (requests->least_rate_line)
        put_limit(builder, job, "per_second",
                  lp_units_exact(requests->least_per_second * part, LP_UNIT_RATE),
                  requests->least_rate_line);
}

static int add_jobs(struct builder *builder, const struct lp_fio_clones *clones,
                    struct lp_error *err)
{
    const struct lp_fio_section *section = clones->layout.section;
    struct lp_node *jobs = builder->jobs;
    for (uint32_t index = 0; index < clones->layout.file_count; index++) {
        if (index > 0 && lp_fio_clones_take_turns(clones))
            start_phase(builder);
        size_t first = jobs->count;
        int rc = lp_fio_clones_add_jobs(clones, index, jobs, err);
        if (rc < 0)
            return rc;
        if (jobs->count > LP_JOBS_MAX)
            return lp_node_invalid(section->header, err, "a plan has at most %d jobs", LP_JOBS_MAX);
        for (size_t i = first; i < jobs->count; i++) {
            put_name(jobs, &section->values[LP_FIO_NAME], jobs->items[i]);
            put_after(builder, lp_fio_line(section, LP_FIO_STONEWALL), jobs->items[i]);
            put_limits(builder, clones, jobs->items[i]);
        }
    }
    return 0;
}

/* Whether a phase starts at this section; one does past the last. */
static bool starts_phase(const struct lp_fio_sections *sections, size_t index)
{
    return index == 0 || index == sections->count ||
           lp_fio_number(&sections->items[index], LP_FIO_STONEWALL);
}

static int check_turns(const struct builder *builder, size_t index, struct lp_error *err)
{
    const struct lp_node *line = lp_fio_line(&builder->sections.items[index], LP_FIO_FILENAME);
    if (!starts_phase(&builder->sections, index) || !starts_phase(&builder->sections, index + 1))
        return lp_fio_invalid(line, err,
                              "more files than the queue depth are supported only in a section "
                              "that runs alone");
    lp_warnings_add(builder->warnings, "approximated",
                    "%s: filename: with more files than the queue depth, they are used one after "
                    "another, where fio alternates",
                    line->location);
    return 0;
}

/* As in fio, every clone that runs at one time has a thread of its own. */
static int claim_shards(struct builder *builder, struct lp_fio_clones *clones, struct lp_error *err)
{
    const struct lp_fio_section *section = clones->layout.section;
    const struct lp_fio_value *asked = &section->values[LP_FIO_NUMJOBS];
    uint64_t count = asked->line ? asked->number : 1;
    if (count == 0 || builder->next_shard + count > LP_SHARDS_MAX)
        return lp_fio_invalid(lp_fio_line(section, LP_FIO_NUMJOBS), err,
                              "from 1 to %d clones can run at one time", LP_SHARDS_MAX);
    clones->first_shard = builder->next_shard;
    clones->count = (uint32_t)count;
    clones->first_number = builder->clone_count + 1;
    builder->clone_count += clones->count;
    builder->next_shard += clones->count;
    builder->shard_count = LP_MAX(builder->shard_count, builder->next_shard);
    return 0;
}

static void warn_of_reporting(const struct builder *builder, size_t index)
{
    const struct lp_fio_section *section = &builder->sections.items[index];
    const struct lp_fio_value *grouped = &section->values[LP_FIO_GROUP_REPORTING];
    if (builder->files == LP_FIO_FILES_SCRATCH && grouped->number &&
        !starts_phase(&builder->sections, index) && !lp_fio_number(section, LP_FIO_NEW_GROUP))
        lp_warnings_add(builder->warnings, "ignored",
                        "%s: group_reporting joins only clones: each section has its own rows",
                        grouped->line->key_location);
}

static void warn_of_files(const struct builder *builder, const struct lp_fio_layout *layout)
{
    const struct lp_fio_value *values = layout->section->values;
    if (lp_fio_small_file_op(layout->section))
        lp_warnings_add(builder->warnings, "approximated",
                        "%s: ioengine: each file is visited once, in a temporary folder that is "
                        "removed afterwards",
                        values[LP_FIO_IOENGINE].line->location);
    for (enum lp_fio_id id = LP_FIO_BW_LOG; id <= LP_FIO_LAT_LOG; id++)
        if (values[id].line && (layout->file_count > 1 || lp_fio_small_file_op(layout->section)))
            lp_warnings_add(builder->warnings, "ignored",
                            "%s: %s is ignored: a list of files, or small files, has no log",
                            values[id].line->key_location, values[id].line->key);
}

static uint64_t round_up_to_poll(uint64_t delay_ns)
{
    return delay_ns + LP_MIN((START_POLL_NS - delay_ns % START_POLL_NS) % START_POLL_NS,
                             UINT64_MAX - delay_ns);
}

static int compare_delays(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* When a section of the first phase starts. fio looks for sections that are due once a poll, and
 * misses a poll each time that it starts some. */
static uint64_t polled_start_ns(const struct lp_fio_sections *sections, uint64_t delay_ns)
{
    LP_AUTO(lp_freep) uint64_t *delays = lp_alloc_array(sections->count, sizeof *delays);
    size_t count = 0;
    for (; count < sections->count && (count == 0 || !starts_phase(sections, count)); count++)
        delays[count] = lp_fio_number(&sections->items[count], LP_FIO_STARTDELAY);
    qsort(delays, count, sizeof *delays, compare_delays);
    uint64_t start_ns = round_up_to_poll(delays[0]);
    for (size_t i = 1; i < count && start_ns < delay_ns; i++)
        if (delays[i] > start_ns)
            start_ns = LP_MAX(start_ns + 2 * START_POLL_NS, round_up_to_poll(delays[i]));
    return start_ns;
}

/* The section's jobs are the last. fio counts a delay from the start of the whole run. */
static int put_start(struct builder *builder, size_t index, struct lp_error *err)
{
    const struct lp_fio_section *sections = builder->sections.items;
    const struct lp_fio_value *delay = &sections[index].values[LP_FIO_STARTDELAY];
    const struct lp_fio_value *awaited = &sections[index].values[LP_FIO_WAIT_FOR];
    size_t other = 0;
    while (awaited->line && other < index &&
           strcmp(sections[other].values[LP_FIO_NAME].text, awaited->text) != 0)
        other++;
    if (awaited->line && other == index)
        return lp_fio_invalid(awaited->line, err, "no earlier section is named %s", awaited->text);
    uint64_t delay_ns = delay->number - LP_MIN(delay->number, builder->phase_start_ns);
    if (delay_ns && builder->phase == 0 && !awaited->line)
        delay_ns = polled_start_ns(&builder->sections, delay_ns);
    if (delay_ns && (builder->phase > 0 || awaited->line))
        lp_warnings_add(builder->warnings, "approximated",
                        "%s: startdelay: the wait for earlier sections is taken off it only as far "
                        "as their runtimes tell, so the job may start later than fio's",
                        delay->line->location);
    uint64_t length_ns = lp_fio_number(&sections[index], LP_FIO_TIME_BASED)
                             ? lp_fio_number(&sections[index], LP_FIO_RAMP_TIME) +
                                   lp_fio_number(&sections[index], LP_FIO_RUNTIME)
                             : 0;
    builder->phase_end_ns =
        LP_MAX(builder->phase_end_ns, builder->phase_start_ns + delay_ns + length_ns);

    struct lp_node *const *jobs = builder->jobs->items;
    for (size_t i = builder->first_jobs[index]; i < builder->jobs->count; i++) {
        if (delay_ns)
            lp_put_integer(jobs[i], "start_after", delay_ns, LP_UNIT_DURATION, delay->line);
        if (delay_ns && lp_fio_number(&sections[index], LP_FIO_RAMP_TIME) &&
            !lp_fio_small_file_op(&sections[index]))
            lp_put_flag(jobs[i], "delay_warmup", true, delay->line);
        size_t first = LP_MAX(builder->first_jobs[other], builder->phase);
        for (size_t j = first; awaited->line && j < builder->first_jobs[other + 1]; j++) {
            const char *location = awaited->line->location;
            struct lp_node *list = lp_node_get(jobs[i], "after");
            list = list ? list : lp_node_put(jobs[i], "after", lp_node_new(LP_NODE_LIST, location));
            lp_node_append(list, lp_node_string(lp_node_text(jobs[j], "name"), location));
        }
    }
    return 0;
}

static void describe_section(struct builder *builder, size_t index,
                             const struct lp_fio_clones *clones)
{
    const struct lp_fio_section *section = &builder->sections.items[index];
    struct lp_fio_job *job = builder->job;
    bool is_new_group =
        starts_phase(&builder->sections, index) || lp_fio_number(section, LP_FIO_NEW_GROUP);
    uint32_t group = index == 0 ? 0 : job->sections[index - 1].group + is_new_group;
    struct lp_node *names = lp_node_new(LP_NODE_LIST, section->header->location);
    for (size_t i = builder->first_jobs[index]; i < builder->jobs->count; i++) {
        struct lp_node *own = builder->jobs->items[i];
        lp_node_append(names, lp_node_string(lp_node_text(own, "name"), names->location));
        if (lp_node_get(own, "steady") && lp_fio_number(section, LP_FIO_GROUP_REPORTING))
            lp_put_integer(own, "steady_group", group, LP_UNIT_COUNT, section->header);
    }
    *LP_APPEND(job->sections, job->section_count) = (struct lp_fio_job_section){
        .name = section->values[LP_FIO_NAME].text,
        .percentile_list = section->percentile_list,
        .source = section,
        .small_op = lp_fio_small_file_op(section),
        .only_writes = !clones->requests.reads,
        .options = section->options,
        .job_names = names,
        .first_shard = clones->first_shard,
        .clones = clones->count,
        .group = group,
        .is_grouped = lp_fio_number(section, LP_FIO_GROUP_REPORTING),
        .files_take_turns = lp_fio_clones_take_turns(clones),
    };
}

static int add_section(struct builder *builder, size_t index, struct lp_error *err)
{
    const struct lp_fio_section *section = &builder->sections.items[index];
    if (starts_phase(&builder->sections, index)) {
        start_phase(builder);
        builder->next_shard = 0;
    }
    warn_of_reporting(builder, index);

    LP_AUTO(lp_fio_requests_done) struct lp_fio_requests requests = {0};
    int rc = lp_fio_requests_read(section, &requests, builder->warnings, err);
    struct lp_fio_clones clones = {
        .layout = {section, requests.least_bytes, .planned = builder->planned_sizes,
                   .files = builder->files,
                   .only_checks =
                       rc == 0 && !requests.writes && lp_node_get(requests.job, "verify")},
        .requests = requests,
    };
    if (rc == 0 && (requests.writes || lp_fio_small_file_op(section)) &&
        builder->files == LP_FIO_FILES_READ_ONLY)
        return lp_fio_invalid(lp_fio_line(section, LP_FIO_RW), err,
                              "the job writes, which --readonly forbids");
    lp_fio_files_count(&clones.layout);
    warn_of_files(builder, &clones.layout);
    if (rc == 0)
        rc = claim_shards(builder, &clones, err);
    if (rc == 0 && lp_fio_clones_take_turns(&clones))
        rc = check_turns(builder, index, err);
    builder->first_jobs[index] = builder->jobs->count;
    if (rc == 0)
        rc = add_jobs(builder, &clones, err);
    if (rc < 0)
        return rc;
    describe_section(builder, index, &clones);
    return put_start(builder, index, err);
}

/* Moves a key on which all jobs agree to the plan, where one --set changes it. */
static void hoist(struct builder *builder, const char *key)
{
    const struct lp_node *jobs = builder->jobs;
    const struct lp_node *first = lp_node_get(jobs->items[0], key);
    for (size_t i = 0; i < jobs->count; i++) {
        const char *text = lp_node_text(jobs->items[i], key);
        if (!text || strcmp(text, first->text) != 0)
            return;
    }
    lp_node_put(builder->plan, key, lp_node_copy(first));
    for (size_t i = 0; i < jobs->count; i++)
        lp_node_remove(jobs->items[i], key);
}

static void put_warmup(struct builder *builder)
{
    const struct lp_fio_sections *sections = &builder->sections;
    const struct lp_fio_value *longest = &sections->items[0].values[LP_FIO_RAMP_TIME];
    bool differ = false;
    for (size_t i = 1; i < sections->count; i++) {
        const struct lp_fio_value *ramp = &sections->items[i].values[LP_FIO_RAMP_TIME];
        differ |= ramp->number != longest->number;
        longest = ramp->number > longest->number ? ramp : longest;
    }
    if (longest->number)
        lp_put_integer(builder->plan, "warmup", longest->number, LP_UNIT_DURATION, longest->line);
    if (differ)
        lp_warnings_add(builder->warnings, "approximated",
                        "%s: ramp_time: a plan has one warm-up, so every job gets this one",
                        longest->line->location);
}

static void put_seed(struct builder *builder)
{
    for (size_t i = 0; i < builder->sections.count; i++) {
        const struct lp_fio_section *section = &builder->sections.items[i];
        const struct lp_fio_value *seed = &section->values[LP_FIO_RANDSEED];
        if (!seed->line && lp_fio_is_left_on(section, LP_FIO_RANDREPEAT))
            continue;
        uint64_t number = seed->line ? seed->number : lp_clock_ns(CLOCK_REALTIME);
        lp_put_integer(builder->plan, "seed", number & SEED_MASK, LP_UNIT_COUNT,
                       lp_fio_line(section, seed->line ? LP_FIO_RANDSEED : LP_FIO_RANDREPEAT));
        return;
    }
}

static int put_cpuset(struct builder *builder, struct lp_error *err)
{
    const struct lp_fio_sections *sections = &builder->sections;
    const struct lp_fio_value *first = &sections->items[0].values[LP_FIO_CPUS_ALLOWED];
    for (size_t i = 1; i < sections->count; i++) {
        const struct lp_fio_value *cpus = &sections->items[i].values[LP_FIO_CPUS_ALLOWED];
        if (strcmp(cpus->line ? cpus->text : "", first->line ? first->text : "") != 0)
            return lp_fio_invalid(cpus->line ? cpus->line : first->line, err,
                                  "it is supported only if it is the same in every section");
    }
    if (first->line)
        lp_put_text(builder->plan, "cpuset", first->text, first->line);
    return 0;
}

/* One section's exitall holds for all. */
static int put_exitall(struct builder *builder, struct lp_error *err)
{
    const struct lp_fio_sections *sections = &builder->sections;
    const struct lp_node *line = NULL;
    size_t last_phase = 0;
    for (size_t i = 0; i < sections->count; i++) {
        const struct lp_fio_value *exitall = &sections->items[i].values[LP_FIO_EXITALL];
        line = exitall->number ? exitall->line : line;
        last_phase = starts_phase(sections, i) ? i : last_phase;
    }
    for (size_t i = 0; line && i < sections->count; i++) {
        const struct lp_fio_value *what = &sections->items[i].values[LP_FIO_EXIT_WHAT];
        if (what->line && strcmp(what->text, "all") == 0 && i < last_phase)
            return lp_fio_invalid(what->line, err, "all is not supported before a stonewall");
        if (!starts_phase(sections, i) && lp_fio_number(&sections->items[i], LP_FIO_NEW_GROUP))
            lp_warnings_add(builder->warnings, "approximated",
                            "%s: exitall ends all the jobs that run together, also those of "
                            "another group",
                            line->location);
    }
    for (size_t j = 0; line && j < builder->jobs->count; j++)
        lp_put_flag(builder->jobs->items[j], "end_together", true, line);
    return 0;
}

/* The deepest queue that keeps the target is found by a search, with a step for each window. */
static int put_latency_target(struct builder *builder, const struct lp_fio_section *section,
                              struct lp_error *err)
{
    const struct lp_fio_value *target = &section->values[LP_FIO_LATENCY_TARGET];
    const struct lp_fio_value *window = &section->values[LP_FIO_LATENCY_WINDOW];
    const struct lp_fio_value *percentile = &section->values[LP_FIO_LATENCY_PERCENTILE];
    if (target->number == 0)
        return 0;
    if (builder->clone_count > 1 || builder->jobs->count > 1 || window->number == 0)
        return lp_fio_invalid(target->line, err,
                              "it is supported for one job of one clone, with a latency_window");
    double percent = percentile->line ? strtod(percentile->text, NULL) : 100;
    LP_AUTO(lp_freep) char *number = lp_format("%g", percent);
    if (percentile->line &&
        lp_fio_options_index("50 75 90 95 99 99.9 99.99 99.999 100", number) < 0)
        return lp_fio_invalid(percentile->line, err, "%s is not supported", percentile->text);
    builder->job->target_percent = percent;
    LP_AUTO(lp_freep) char *limit = percent == 100 ? lp_strdup("max") : lp_format("p%s", number);
    lp_node_put(lp_node_get(builder->plan, "limits"), limit,
                lp_node_scalar(lp_units_exact_integer(target->number, LP_UNIT_DURATION).text,
                               target->line->location));

    struct lp_node *job = builder->jobs->items[0];
    uint64_t runtime_ns = lp_fio_number(section, LP_FIO_RUNTIME);
    lp_put_integer(job, "duration",
                   runtime_ns ? LP_MIN(runtime_ns, window->number) : window->number,
                   LP_UNIT_DURATION, window->line);
    struct lp_node *own = lp_node_get(job, "shard_info");
    lp_node_remove(own, "limit_bytes");
    lp_node_remove(job, "limit_warmup");
    const struct lp_node *depth =
        lp_node_put(job, "parallelism", lp_node_copy(lp_node_get(own, "parallelism")));
    lp_node_remove(own, "parallelism");
    if (strcmp(depth->text, "1") == 0)
        return 0;
    LP_AUTO(lp_freep) char *path = lp_format("%s.parallelism", lp_node_text(job, "name"));
    lp_put_text(builder->plan, "steps.vary", path, target->line);
    lp_put_integer(builder->plan, "steps.from", 1, LP_UNIT_COUNT, target->line);
    lp_node_put_path(builder->plan, "steps.to", lp_node_copy(depth));
    lp_put_text(builder->plan, "steps.search", "5%", target->line);
    lp_put_integer(builder->plan, "steps.breaks", 1, LP_UNIT_COUNT, target->line);
    return 0;
}

static int finish_plan(struct builder *builder, struct lp_error *err)
{
    struct lp_node *plan = builder->plan;
    const struct lp_fio_value *name = &builder->sections.global.values[LP_FIO_NAME];
    if (name->line)
        lp_put_text(plan, "name", name->text, name->line);
    lp_put_integer(plan, "shards", builder->shard_count, LP_UNIT_COUNT, plan);
    /* A job with no runtime ends at its size. */
    lp_put_text(plan, "duration", LONGEST_DURATION, plan);
    int rc = put_exitall(builder, err);
    for (size_t i = 0; rc == 0 && i < builder->sections.count; i++)
        rc = put_latency_target(builder, &builder->sections.items[i], err);
    if (rc < 0)
        return rc;
    bool keeps = false;
    for (size_t i = 0; builder->files == LP_FIO_FILES_KEPT && i < builder->sections.count; i++)
        keeps |= !lp_fio_number(&builder->sections.items[i], LP_FIO_UNLINK);
    if (keeps)
        lp_put_flag(plan, "keep_files", true, plan);
    hoist(builder, "duration");
    hoist(builder, "storage");
    put_warmup(builder);
    put_seed(builder);
    return put_cpuset(builder, err);
}

int lp_fio_job_translate(struct lp_node *lines, enum lp_fio_files files, struct lp_fio_job *job,
                         struct lp_warnings *warnings, struct lp_error *err)
{
    int rc = lp_fio_sections_read(lines, &job->source, warnings, err);
    if (rc < 0)
        return rc;
    job->global_options = job->source.options->items[0];
    LP_AUTO(builder_done)
    struct builder builder = {
        .job = job, .files = files, .sections = job->source, .warnings = warnings};
    const char *location = builder.sections.items[0].header->location;
    builder.plan = job->plan = lp_node_new(LP_NODE_MAP, location);
    builder.jobs = lp_node_put(builder.plan, "jobs", lp_node_new(LP_NODE_LIST, location));
    /* fio judges nothing unasked. */
    lp_put_text(builder.plan, "limits.errors", "none", builder.plan);
    lp_put_text(builder.plan, "limits.shortfall", "none", builder.plan);
    lp_put_text(builder.plan, "limits.backlog", "none", builder.plan);
    builder.planned_sizes = lp_node_new(LP_NODE_MAP, location);
    for (size_t i = 0; rc == 0 && i < builder.sections.count; i++)
        rc = add_section(&builder, i, err);
    return rc < 0 ? rc : finish_plan(&builder, err);
}

void lp_fio_job_done(struct lp_fio_job *job)
{
    for (size_t i = 0; i < job->section_count; i++)
        lp_node_free(job->sections[i].job_names);
    free(job->sections);
    lp_node_free(job->plan);
    lp_fio_sections_done(&job->source);
}

/* fio has no limits, so a job file carries them in comments: "; longpole: limits.p99=10ms". */
static int read_limits(const struct lp_input *input, struct lp_node *plan, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = lp_strndup(input->data, input->size);
    size_t number = 1;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")); number++) {
        int start = 0;
        sscanf(line, " %*1[;#] longpole: %n", &start);
        if (start == 0 || strncmp(line + start, "limits.", strlen("limits.")) != 0)
            continue;
        LP_AUTO(lp_freep) char *location = lp_format("%s:%zu:%d", input->name, number, start + 1);
        const char *path = strtok_r(line + start, "= \t\r", &line);
        const char *limit = strtok_r(NULL, "= \t\r", &line);
        if (!limit)
            return lp_error_invalid(err, "%s: expected %s=VALUE", location, path);
        LP_AUTO(lp_node_freep) struct lp_node *value = lp_node_scalar(limit, location);
        if (lp_plan_path_set(plan, path, value, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s", location);
    }
    return 0;
}

int lp_fio_job_read(const struct lp_input *input, struct lp_node **out,
                    struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_node *lines = NULL;
    LP_AUTO(lp_fio_job_done) struct lp_fio_job job = {0};
    int rc = lp_fio_lines_read(input, &lines, warnings, err);
    if (rc == 0)
        rc = lp_fio_job_translate(lines, LP_FIO_FILES_SCRATCH, &job, warnings, err);
    if (rc == 0)
        rc = read_limits(input, job.plan, err);
    if (rc == 0)
        *out = LP_TAKE(job.plan);
    return rc;
}

static bool sniff(const struct lp_file_format_sample *sample)
{
    const struct lp_input input = {sample->name, (char *)sample->text.data, sample->text.size};
    const char *dot = strrchr(input.name, '.');
    return (dot && strcmp(dot, ".fio") == 0) || lp_ini_sniff(&input);
}

static int read_plan(const struct lp_input *input, struct lp_plan_file *file, struct lp_error *err)
{
    return lp_fio_job_read(input, &file->document, &file->warnings, err);
}

const struct lp_file_format lp_fio_job_format = {
    .name = "fio",
    .sniff = sniff,
    .read_plan = read_plan,
};
