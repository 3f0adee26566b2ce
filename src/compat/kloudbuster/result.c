#include "compat/kloudbuster/result.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

#include "compat/kloudbuster/multicast.h"
#include "compat/kloudbuster/plan.h"
#include "load/limits.h"

#define TOOL "longpole"

static void put_rounded(json_t *object, const char *key, double value)
{
    lp_json_put(object, key, isfinite(value) ? json_integer(llround(value)) : json_null());
}

static void put_count(json_t *object, const char *key, uint64_t count)
{
    lp_json_put(object, key, lp_json_integer(count));
}

/* Pairs of a percentile and microseconds. KEY_at_least lists those that are only lower bounds. */
static void put_latency(json_t *object, const char *key, const struct lp_histogram *latency)
{
    if (latency->count == 0)
        return;
    json_t *pairs = json_array();
    json_t *bounds = json_array();
    for (size_t i = 0; i < LP_KB_PERCENTILE_COUNT; i++) {
        double percent = lp_kb_percentiles[i];
        json_t *name =
            percent == floor(percent) ? json_integer(lround(percent)) : json_real(percent);
        uint64_t ns = LP_MIN(lp_histogram_percentile(latency, percent), latency->max_ns);
        if (lp_histogram_is_at_least(latency, percent))
            json_array_append(bounds, name);
        json_array_append_new(pairs, json_pack("[o o]", name, lp_json_integer((ns + 500) / 1000)));
    }
    lp_json_put(object, key, pairs);
    LP_AUTO(lp_freep) char *bounds_key = lp_format("%s_at_least", key);
    if (json_array_size(bounds) > 0)
        json_object_set(object, bounds_key, bounds);
    json_decref(bounds);
}

static json_t *begin_entry(const struct lp_step *step, const char *label)
{
    json_t *entry = json_object();
    lp_json_put(entry, "tool", json_string(TOOL));
    put_count(entry, "total_client_vms", step->agents_expected);
    put_count(entry, "timeout_vms", step->agents_expected - step->agents_reported);
    if (label)
        lp_json_put(entry, "run_label", lp_json_string(label));
    if (step->partial)
        lp_json_put(entry, "partial", json_true());
    if (step->disturbed)
        lp_json_put(entry, "disturbed", lp_json_string(step->disturbed));
    json_t *broken = json_array();
    for (size_t i = 0; i < step->broken_count; i++)
        json_array_append_new(broken, lp_json_string(step->broken_limits[i]));
    lp_json_put(entry, "broken_limits", broken);
    return entry;
}

static json_t *http_stage(const struct lp_kb_config *config, const struct lp_step *step,
                          size_t number, const char *label)
{
    json_t *entry = begin_entry(step, label);
    uint64_t vms = step->agents_expected;
    uint64_t connections = vms * config->http.connections;
    uint64_t rate = vms * config->http.rate_limit;
    LP_AUTO(lp_freep)
    char *description = lp_format("-- Stage %zu: %" PRIu64 " VM(s), %" PRIu64
                                  " Connections, %" PRIu64 " Expected RPS --",
                                  number, vms, connections, rate);
    if (config->progression.enabled)
        lp_json_put(entry, "description", json_string(description));
    put_count(entry, "total_server_vms", vms);
    put_count(entry, "total_connections", connections);
    put_count(entry, "http_rate_limit", rate);
    const struct lp_row *row = lp_step_find_row(step, LP_KB_HTTP_JOB, "http");
    if (!row)
        return entry;
    uint64_t statuses = lp_row_error_statuses(row);
    put_count(entry, "http_total_req", row->ok + statuses);
    put_rounded(entry, "http_rps", row->per_second);
    put_rounded(entry, "http_throughput_kbytes",
                (double)row->bytes / 1024 / lp_row_active_s(step, row));
    put_count(entry, "http_sock_err", row->failed - statuses);
    put_count(entry, "http_sock_timeout", row->timed_out + row->unsent);
    put_count(entry, "http_status_err", statuses);
    put_latency(entry, "latency_stats", &row->latency);
    return entry;
}

/* A direction that the case lacks is zero, as in KloudBuster's published results. */
static void put_direction(json_t *entry, const struct lp_kb_case *test, const struct lp_step *step,
                          const struct lp_row *row, const char *op)
{
    LP_AUTO(lp_freep) char *iops = lp_format("%s_iops", op);
    LP_AUTO(lp_freep) char *bandwidth = lp_format("%s_bw", op);
    double per_second = row ? row->per_second : 0;
    put_rounded(entry, iops, per_second);
    put_rounded(entry, bandwidth, per_second * (double)test->block_bytes / 1024);
    if (!row)
        return;
    LP_AUTO(lp_freep) char *total = lp_format("%s_KB", op);
    LP_AUTO(lp_freep) char *runtime = lp_format("%s_runtime_ms", op);
    LP_AUTO(lp_freep) char *latency = lp_format("%s_hist", op);
    LP_AUTO(lp_freep) char *errors = lp_format("%s_errors", op);
    put_count(entry, total, row->bytes / 1024);
    put_count(entry, errors, row->failed + row->timed_out + row->unsent);
    put_rounded(entry, runtime, lp_row_active_s(step, row) * 1000 * step->agents_reported);
    put_latency(entry, latency, &row->latency);
}

static json_t *storage_case(const struct lp_kb_config *config, size_t index,
                            const struct lp_step *step, const char *label)
{
    const struct lp_kb_case *test = &config->storage.cases[index];
    LP_AUTO(lp_freep) char *job = lp_kb_job_name(config, index);
    if (lp_step_rows_of(step, job) == 0)
        return NULL; /* The step ended before this case began. */
    json_t *entry = begin_entry(step, label);
    lp_json_put(entry, "description", lp_json_string(test->description));
    lp_json_put(entry, "mode", json_string(lp_kb_mode_names[test->mode]));
    lp_json_put(entry, "block_size", lp_json_string(test->block_size));
    put_count(entry, "iodepth", test->iodepth);
    if (lp_kb_is_mixed(test))
        put_count(entry, "rwmixread", test->read_percent);
    put_count(entry, "rate_iops", (uint64_t)test->rate_iops * step->agents_expected);
    put_rounded(entry, "rate", (double)test->rate_bytes / 1024 * step->agents_expected);
    put_direction(entry, test, step, lp_step_find_row(step, job, "read"), "read");
    put_direction(entry, test, step, lp_step_find_row(step, job, "write"), "write");
    return entry;
}

static json_t *storage_stage(const struct lp_kb_config *config, const struct lp_step *step,
                             const char *label)
{
    json_t *cases = json_array();
    for (size_t i = 0; i < config->storage.case_count; i++) {
        json_t *entry = storage_case(config, i, step, label);
        if (entry)
            json_array_append_new(cases, entry);
    }
    return cases;
}

static json_t *stage_of(const struct lp_kb_config *config, const struct lp_step *step,
                        size_t number, const char *label)
{
    if (config->is_storage)
        return storage_stage(config, step, label);
    if (!config->is_multicast)
        return http_stage(config, step, number, label);
    json_auto_t *common = begin_entry(step, label);
    return lp_kb_multicast_stage(config, step, common);
}

void lp_kb_result_add_stages(json_t *list, const struct lp_kb_config *config,
                             const struct lp_load *load, const char *label)
{
    for (size_t i = 0; i < load->step_count; i++)
        json_array_append_new(list, stage_of(config, &load->steps[i], i + 1, label));
}

json_t *lp_kb_result_json(const struct lp_kb_config *config, const struct lp_result *result,
                          json_t *stages)
{
    struct tm parts = {0};
    strptime(result->origin.start_time, "%Y-%m-%dT%H:%M:%SZ", &parts);
    char start[32];
    strftime(start, sizeof start, "%Y-%m-%d %H:%M:%S",
             localtime_r(&(time_t){timegm(&parts)}, &parts));
    json_t *root = json_object();
    lp_json_put(root, "time", json_string(start));
    lp_json_put(root, "test_mode",
                json_string(config->is_storage     ? "storage"
                            : config->is_multicast ? "multicast"
                                                   : "http"));
    lp_json_put(root, "version", json_string(TOOL " " LP_VERSION));
    if (config->is_storage)
        lp_json_put(root, "storage_target",
                    json_string(config->storage.ephemeral ? "ephemeral" : "volume"));
    lp_json_put(root, "run_id", lp_json_string(result->run_id));
    lp_json_put(root, "status", json_string(lp_status_names[result->status]));
    lp_json_put(root, "kb_result", stages);
    return root;
}
