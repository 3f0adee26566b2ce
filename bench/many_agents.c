/* Many agents in one process, for many_agents.py:
 *
 *     many-agents REDIS_URL FIRST COUNT
 *
 * Each is the real agent, with its own threads, connection, keys and copy of the plan. Only the
 * load is replaced, at link time: where the engine would send requests, each interval gets a
 * histogram of the job's `rate` samples, drawn beforehand from a log-normal distribution about 1
 * ms. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "engine/step.h"
#include "fleet/agent/agent.h"
#include "net/descriptors.h"
#include "providers/provider.h"
#include "stats/recorder.h"

#define VARIANTS 16
#define SIGMA 0.7
#define STACK_BYTES (256 << 10)

int run_made_up_step(const struct lp_step_config *config, struct lp_step *step,
                     struct lp_error *err) __asm__("__wrap_lp_step_run");
void simulate_nothing(bool interrupted) __asm__("__wrap_lp_interrupt_simulate");

#define PROVIDERS(ROW) ROW(local)
LP_DEFINE_PROVIDERS(PROVIDERS)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lp_histogram variants[VARIANTS];

static void draw_variants(uint64_t samples)
{
    pthread_mutex_lock(&lock);
    for (uint64_t i = 0; i < VARIANTS && variants[VARIANTS - 1].count == 0; i++) {
        struct lp_random random = {i + 1};
        struct lp_recorder recorder;
        lp_recorder_init(&recorder);
        for (uint64_t j = 0; j < samples; j++) {
            const double radius =
                sqrt(-2 * log((double)(lp_random_below(&random, 1 << 30) + 1) / (1 << 30)));
            const double angle = 2 * M_PI * (double)lp_random_below(&random, 1 << 30) / (1 << 30);
            lp_recorder_add(&recorder, (uint64_t)(1e6 * exp(SIGMA * radius * cos(angle))));
        }
        lp_recorder_collect(&recorder, &variants[i]);
        lp_recorder_done(&recorder);
    }
    pthread_mutex_unlock(&lock);
}

static void sleep_until(uint64_t due_ns)
{
    const struct timespec due = lp_timespec(due_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

/* It borrows its texts and histograms. */
static struct lp_row row_of(const struct lp_job *job, struct lp_histogram latency, double seconds)
{
    return (struct lp_row){.name = (char *)job->name,
                           .op = (char *)job->ops[0].name,
                           .due = latency.count,
                           .ok = latency.count,
                           .sent_in_window = latency.count,
                           .rate = lp_job_op_rate(job, 0),
                           .per_second = (double)latency.count / seconds,
                           .active_s = seconds,
                           .latency = latency,
                           .service = latency};
}

int run_made_up_step(const struct lp_step_config *config, struct lp_step *step,
                     struct lp_error *err)
{
    (void)err;
    const struct lp_job *job = config->plan->jobs;
    const double interval_s = lp_seconds(config->interval_ns);
    const uint64_t intervals = job->duration_ns / config->interval_ns;
    draw_variants((uint64_t)(lp_job_op_rate(job, 0) * interval_s));
    const uint64_t start_ns = config->hooks->await_start(config->hooks);
    if (start_ns == LP_NEVER)
        return 0;
    sleep_until(start_ns);
    config->hooks->note_start(config->hooks, lp_now_ns());
    for (uint64_t i = 0; i < intervals; i++) {
        sleep_until(start_ns + (i + 1) * config->interval_ns);
        const struct lp_row row =
            row_of(job, variants[(config->hooks->agent_index + i) % VARIANTS], interval_s);
        lp_interval_publish(
            config->subscribers,
            &(struct lp_interval_event){0, i * config->interval_ns, &row, &(size_t){0}, 1});
    }

    *step = (struct lp_step){.window_s = interval_s * (double)intervals,
                             .backend = lp_strdup("io_uring")};
    struct lp_row *total = LP_APPEND(step->rows, step->row_count);
    *total = row_of(job, (struct lp_histogram){0}, step->window_s);
    total->name = lp_strdup(total->name);
    total->op = lp_strdup(total->op);
    for (uint64_t i = 0; i < intervals; i++)
        lp_histogram_merge(&total->latency, &variants[(config->hooks->agent_index + i) % VARIANTS]);
    lp_histogram_merge(&total->service, &total->latency);
    total->due = total->ok = total->sent_in_window = total->latency.count;
    total->per_second = (double)total->ok / step->window_s;
    return 0;
}

/* An agent stops its load by a flag of the whole process, which here would stop the others too. */
void simulate_nothing(bool interrupted)
{
    (void)interrupted;
}

static void log_nothing(const char *line)
{
    (void)line;
}

static void *serve(void *agent)
{
    struct lp_error err;
    if (lp_agent_serve(agent, &err) == 0)
        return NULL;
    fprintf(stderr, "%s: %s\n", ((struct lp_agent *)agent)->name, err.text);
    return agent;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    const size_t first = strtoul(argv[2], NULL, 10);
    const size_t count = strtoul(argv[3], NULL, 10);
    lp_descriptors_raise(1 << 20);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_setattr_default_np(&attributes);

    struct lp_agent *agents = lp_alloc_array(count, sizeof *agents);
    pthread_t *threads = lp_alloc_array(count, sizeof *threads);
    for (size_t i = 0; i < count; i++) {
        agents[i] = (struct lp_agent){argv[1],
                                      "default",
                                      lp_format("agent-%zu", first + i),
                                      lp_format("host-%zu", (first + i) / 20),
                                      .once = true,
                                      .patience_ns = 300 * LP_S,
                                      .log = log_nothing};
        if (pthread_create(&threads[i], NULL, serve, &agents[i]) != 0)
            exit(3);
    }
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        void *failed = NULL;
        pthread_join(threads[i], &failed);
        status |= failed != NULL;
    }
    exit(status);
}
