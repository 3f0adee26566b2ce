#include "result/metric_rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#define USUAL .band = {0.10, 0.25}

#define STATUS_WORD "_status_"
#define RECENT_NAMES 32

static const struct lp_metric_rule rules[] = {
    {"*" STATUS_WORD "*", .band = {0.01, 0.05}, .unit = LP_METRIC_SHARE, .absolute = true,
     .expected = true, .per_op = true},
    {"*_reply_bytes", USUAL, .unit = LP_METRIC_BYTES, .either_way = true, .expected = true,
     .per_op = true},
    {"*_iops", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_per_second", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_p50_ms", USUAL, .unit = LP_METRIC_MS, .per_op = true},
    {"*_p9[059]_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_9_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_99_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_errors", .band = {0.001, 0.01}, .unit = LP_METRIC_SHARE, .absolute = true, .per_op = true},
    {"receive_reordered", .band = {0.001, 0.01}, .unit = LP_METRIC_SHARE, .absolute = true,
     .per_op = true},
    {"receive_duplicates", .band = {0.001, 0.01}, .unit = LP_METRIC_SHARE, .absolute = true,
     .per_op = true},
    {"last_held_step", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"steps_held", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"time_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"slope_s", USUAL, .unit = LP_METRIC_SECONDS},
    {"amount", USUAL, .unit = LP_METRIC_NUMBER, .expected = true},
    {"slope", USUAL, .unit = LP_METRIC_NUMBER},
    {"throughput", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true, .expected = true},
    {"doubling_scale", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"rise", .band = {0.25, 0.5}, .unit = LP_METRIC_SHARE, .absolute = true},
    {"growth", .band = {0.1, 0.5}, .unit = LP_METRIC_GROWTH, .absolute = true},
    {"waits_over_*s", .band = {0.01, 0.05}, .unit = LP_METRIC_SHARE, .absolute = true},
    {"turnaround_p50_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"turnaround_mean_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"run_mean_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"runs_per_version", .band = {0.25, 0.45}, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"slowdown_p50", USUAL, .unit = LP_METRIC_NUMBER},
    {"slowdown_mean", USUAL, .unit = LP_METRIC_NUMBER},
    {"wall_time_s", USUAL, .unit = LP_METRIC_SECONDS},
    {"cpu_time_s", USUAL, .unit = LP_METRIC_SECONDS},
    {"peak_memory_bytes", USUAL, .unit = LP_METRIC_BYTES},
};

static const struct lp_metric_rule *known_rule(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return &rules[i];
    return NULL;
}

bool lp_metric_is_known(const char *name)
{
    return known_rule(name) != NULL;
}

/* Whether one of the words, which "|" separates, stands in the name with no letter beside it. In
 * "opsPerSec" a capital begins a word too. */
static bool has_word(const char *name, const char *words)
{
    for (size_t size = 0; *words; words += size + (words[size] == '|')) {
        size = strcspn(words, "|");
        for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
            bool begins = (const char *)at == name || !isalpha(at[-1]) || !isalpha(at[0]) ||
                          (islower(at[-1]) && isupper(at[0]));
            if (begins && strncasecmp((const char *)at, words, size) == 0 &&
                (!isalpha(at[size]) || (islower(at[size - 1]) && isupper(at[size]))))
                return true;
        }
    }
    return false;
}

static const struct lp_metric_rule *guessed_rule(const char *name)
{
#define HIGHER USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true
#define COUNTED USUAL, .from_zero = true
    /* The first row with one of its words in the name. */
    static const struct lp_metric_rule guesses[] = {
        {"higher is better|higher_is_better|bigger is better", HIGHER},
        {"lower is better|lower_is_better|smaller is better", COUNTED, .unit = LP_METRIC_NUMBER},
        {"error|errors|failed|failures|failure|miss|misses|dropped|drops|timeouts|retries|alloc|"
         "allocs|allocations",
         COUNTED, .unit = LP_METRIC_NUMBER},
        {"/s|/sec|/second|/ms|/min|per_s|per_sec|per_second|per sec|per second|persec|persecond|"
         "per_ms|per_min|per_minute|iops|qps|rps|tps|fps|bps|kbps|mbps|gbps|flops|gflops|mflops|"
         "tflops|rpm|mips",
         HIGHER},
        {"ns|us|µs|usec|nsec|minutes|hours", USUAL, .unit = LP_METRIC_NUMBER},
        {"ms|msec|millis|milliseconds", USUAL, .unit = LP_METRIC_MS},
        {"_s|(s)|[s]|sec|secs|seconds", USUAL, .unit = LP_METRIC_SECONDS},
        {"time|latency|duration|elapsed|runtime|delay|wait|p50|p90|p95|p99", USUAL,
         .unit = LP_METRIC_NUMBER},
        {"throughput|goodput|bandwidth|bw|ops|rate|score|speed|speedup|hit|hits|accuracy|success",
         HIGHER},
        {"bytes", COUNTED, .unit = LP_METRIC_BYTES},
        {"memory|mem|rss|size|kb|mb|gb|kib|mib|gib|cpu|cycles|instructions|cost|loss|/op|per_op",
         COUNTED, .unit = LP_METRIC_NUMBER},
    };
    static const struct lp_metric_rule other = {"", COUNTED, .unit = LP_METRIC_NUMBER,
                                                .either_way = true, .assumed = true};
#undef HIGHER
#undef COUNTED
    for (size_t i = 0; i < LP_COUNT(guesses); i++)
        if (has_word(name, guesses[i].pattern))
            return &guesses[i];
    return &other;
}

/* Thousands of jobs have the same few names, and each takes dozens of patterns to place. */
const struct lp_metric_rule *lp_metric_rule(const char *name)
{
    static _Thread_local struct {
        char name[56];
        const struct lp_metric_rule *rule;
    } recent[RECENT_NAMES];
    static _Thread_local size_t oldest;
    for (size_t i = 0; i < RECENT_NAMES && recent[i].rule; i++)
        if (strcmp(recent[i].name, name) == 0)
            return recent[i].rule;
    const struct lp_metric_rule *rule = known_rule(name);
    rule = rule ? rule : guessed_rule(name);
    if (strlen(name) < sizeof recent->name) {
        memcpy(recent[oldest].name, name, strlen(name) + 1);
        recent[oldest].rule = rule;
        oldest = (oldest + 1) % RECENT_NAMES;
    }
    return rule;
}

bool lp_metric_is_status(const char *name)
{
    return strstr(name, STATUS_WORD) != NULL;
}

bool lp_metric_is_basic(const char *name)
{
    static const char *const names[] = {"read_iops", "write_iops", "read_p99_9_ms",
                                        "write_p99_9_ms"};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}
