#include "compat/kloudbuster/multicast.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"
#include "compat/put.h"
#include "plan/plan.h"
#include "report/csv.h"
#include "workloads/multicast/keys.h"

#define CASE(member) LP_FIELD(struct lp_kb_multicast_case, member)

/* Reading. */

/* The keys of one item of each list. */
static const struct lp_key size_key = {"pktsizes", CASE(packet_bytes), .min = "48", .max = "65507"};
static const struct lp_key bitrate_key = {"bitrates", CASE(mbps), .min = "0.001", .max = "800k"};
static const struct lp_key groups_key = {"address_test_pattern", CASE(groups), .min = "1",
                                         .max = "4096"};
static const struct lp_key ports_key = {"port_test_pattern", CASE(ports), .min = "1",
                                        .max = "4096"};

static int check_list(const struct lp_node *list, struct lp_error *err)
{
    if (list->kind == LP_NODE_LIST && list->count > 0)
        return 0;
    return lp_node_invalid(list, err, "%s: expected a list of numbers, such as [1, 2]", list->key);
}

static int read_receivers(const struct lp_node *item, uint32_t *out, struct lp_error *err)
{
    static const struct lp_key key = {"receivers", .field = LP_FIELD_U32, .min = "1",
                                      .max = "99999"};
    return lp_key_read(&key, item, out, err);
}

/* In KloudBuster's order: the bitrate varies fastest, and then the pattern. */
static int read_case(const struct lp_kb_multicast *test, size_t index,
                     struct lp_kb_multicast_case *out, struct lp_error *err)
{
    size_t bitrate = index % test->bitrates->count;
    size_t pattern = index / test->bitrates->count % test->groups->count;
    size_t size = index / test->bitrates->count / test->groups->count;
    int rc = lp_key_read(&size_key, test->sizes->items[size], out, err);
    if (rc == 0)
        rc = lp_key_read(&groups_key, test->groups->items[pattern], out, err);
    if (rc == 0)
        rc = lp_key_read(&ports_key, test->ports->items[pattern], out, err);
    return rc < 0 ? rc : lp_key_read(&bitrate_key, test->bitrates->items[bitrate], out, err);
}

int lp_kb_multicast_read(struct lp_kb_config *config, struct lp_error *err)
{
    struct lp_kb_multicast *test = &config->multicast;
    if (test->external_sender)
        return lp_node_invalid(lp_kb_location(config, LP_KB_MULTICAST "external_sender_test_mode"),
                               err,
                               "external_sender_test_mode is not supported, since nuttcp is not "
                               "run; start an agent on that host, and use the static provider");
    const struct lp_node *lists[] = {test->receivers, test->sizes, test->bitrates, test->groups,
                                     test->ports};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_COUNT(lists); i++)
        rc = check_list(lists[i], err);
    for (size_t i = 0; rc == 0 && i < test->receivers->count; i++)
        rc = read_receivers(test->receivers->items[i], LP_APPEND(test->steps, test->step_count),
                            err);
    if (rc < 0)
        return rc;
    const struct lp_node *map = lp_kb_location(config, "client.multicast_tool_configs");
    if (test->groups->count != test->ports->count)
        return lp_node_invalid(map, err,
                               "address_test_pattern has %zu items and port_test_pattern %zu; they "
                               "are taken in pairs",
                               test->groups->count, test->ports->count);
    size_t count = test->sizes->count * test->groups->count * test->bitrates->count;
    if (count > LP_JOBS_MAX)
        return lp_node_invalid(map, err,
                               "pktsizes, the patterns and bitrates make %zu cases; the most is %d",
                               count, LP_JOBS_MAX);
    for (size_t i = 0; rc == 0 && i < count; i++)
        rc = read_case(test, i, LP_APPEND(test->cases, test->case_count), err);
    return rc;
}

/* The plan. */

/* "12-2x5-1316B-100M", new. */
static char *job_name(const struct lp_kb_multicast *test, size_t index)
{
    const struct lp_kb_multicast_case *each = &test->cases[index];
    char *name = lp_format("%zu-%ux%u-%uB-%gM", index + 1, each->groups, each->ports,
                           each->packet_bytes, each->mbps);
    for (char *point = strpbrk(name, ".+"); point; point = strpbrk(point, ".+"))
        *point = '_';
    return name;
}

/* A bitrate is each stream's, and counts the payload alone. */
static double packets_per_second(const struct lp_kb_multicast_case *each)
{
    return each->mbps * 1e6 / 8 / each->packet_bytes * each->groups * each->ports;
}

static void add_job(const struct lp_kb_config *config, size_t index, struct lp_node *jobs)
{
    const struct lp_kb_multicast *test = &config->multicast;
    const struct lp_kb_multicast_case *each = &test->cases[index];
    struct lp_node *job = lp_node_append(jobs, lp_node_new(LP_NODE_MAP, jobs->location));
    LP_AUTO(lp_freep) char *name = job_name(test, index);
    lp_put_text(job, "name", name, job);
    lp_put_text(job, "type", "multicast", job);
    lp_put_text(job, "group", test->first_group,
                lp_kb_location(config, LP_KB_MULTICAST "multicast_address_start"));
    lp_put_integer(job, "groups", each->groups, LP_UNIT_COUNT, test->groups);
    lp_put_integer(job, "ports", each->ports, LP_UNIT_COUNT, test->ports);
    lp_put_integer(job, "packet_size", each->packet_bytes, LP_UNIT_BYTES, test->sizes);
    lp_put_double(job, "rate", fmin(packets_per_second(each), LP_MULTICAST_RATE_MAX), LP_UNIT_RATE,
                  test->bitrates);
    if (index > 0)
        lp_put_text(job, "after", lp_node_text(jobs->items[index - 1], "name"), job);
}

void lp_kb_multicast_plan(const struct lp_kb_config *config, struct lp_node *plan,
                          struct lp_warnings *warnings)
{
    const struct lp_kb_multicast *test = &config->multicast;
    lp_put_integer(plan, "duration", (uint64_t)(test->duration_s * 1e9 + 0.5), LP_UNIT_DURATION,
                   lp_kb_location(config, LP_KB_MULTICAST "duration"));
    /* The bitrates are meant to go past what the network can carry. */
    lp_put_text(plan, "limits.errors", "none", plan);
    size_t capped = 0;
    for (size_t i = 0; i < test->case_count; i++) {
        add_job(config, i, lp_node_get(plan, "jobs"));
        capped += packets_per_second(&test->cases[i]) > LP_MULTICAST_RATE_MAX;
    }
    if (capped > 0)
        lp_warnings_add(warnings, "approximated",
                        "%s: bitrates: %zu of the %zu cases need over 2M packets a second, which "
                        "one sender cannot make, so they ask for that",
                        test->bitrates->location, capped, test->case_count);

    lp_put_text(plan, "steps.vary", "agents", test->receivers);
    struct lp_node *values = lp_node_put_path(plan, "steps.values",
                                              lp_node_new(LP_NODE_LIST, test->receivers->location));
    for (size_t i = 0; i < test->step_count; i++) {
        LP_AUTO(lp_freep) char *text = lp_format("%u", test->steps[i] + 1);
        lp_node_append(values, lp_node_scalar(text, test->receivers->items[i]->location));
    }
}

/* The result. */

static void put_real(json_t *entry, const char *key, double value)
{
    lp_json_put(entry, key, isfinite(value) ? json_real(value) : json_null());
}

/* KloudBuster gives one second of nuttcp's output, averaged over the streams. */
static void put_figures(json_t *entry, const struct lp_kb_multicast_case *each,
                        const struct lp_step *step, const struct lp_row *sent,
                        const struct lp_row *received)
{
    const struct lp_packets *packets = &received->packets;
    double stream_s = each->groups * each->ports * lp_row_active_s(step, received);
    double received_s = stream_s * (double)packets->receivers;
    double per_second = received->per_second * lp_row_active_s(step, received) / received_s;
    put_real(entry, "packets_recv", per_second);
    put_real(entry, "packets_dropped", (double)received->failed / received_s);
    put_real(entry, "data_loss", 100 * lp_row_errors(received));
    put_real(entry, "megabytes", per_second * each->packet_bytes / (1 << 20));
    put_real(entry, "mbps", per_second * each->packet_bytes * 8 / 1e6);
    put_real(entry, "jitter", packets->jitter.count ? (double)packets->jitter.max_ns / LP_MS : NAN);
    put_real(entry, "latency", lp_histogram_mean(&received->latency) / LP_MS);
    put_real(entry, "clock_error", (double)packets->clock_error_ns / LP_MS);
    put_real(entry, "packets_overflowed",
             (double)lp_row_cause_count(received, "receive_overflow") / received_s);
    put_real(entry, "packets_reordered", (double)packets->reordered / received_s);
    put_real(entry, "packets_duplicated", (double)packets->duplicates / received_s);
    put_real(entry, "packets_unsent", (double)(sent->due - sent->ok) / stream_s);
}

json_t *lp_kb_multicast_stage(const struct lp_kb_config *config, const struct lp_step *step,
                              json_t *common)
{
    const struct lp_kb_multicast *test = &config->multicast;
    json_t *stage = json_object();
    for (size_t i = 0; i < test->case_count; i++) {
        const struct lp_kb_multicast_case *each = &test->cases[i];
        LP_AUTO(lp_freep) char *job = job_name(test, i);
        const struct lp_row *sent = lp_step_find_row(step, job, "send");
        const struct lp_row *received = lp_step_find_row(step, job, "receive");
        if (!sent || !received)
            continue; /* The step ended before this case began. */
        json_t *entry = json_object();
        put_figures(entry, each, step, sent, received);
        json_object_update(entry, common);
        LP_AUTO(lp_freep)
        char *key = lp_format("%u,%u,%u,%f,%u", step->agents_expected - 1, each->groups,
                              each->ports, each->mbps, each->packet_bytes);
        lp_json_put(stage, key, entry);
    }
    return stage;
}

static void write_cell(FILE *out, const json_t *value)
{
    fputc(',', out);
    if (json_is_number(value))
        fprintf(out, "%.9g", json_number_value(value));
    else if (json_is_string(value))
        lp_csv_write_text(out, json_string_value(value));
    else if (json_is_true(value))
        fputs("true", out);
}

void lp_kb_multicast_write_csv(FILE *out, json_t *stages)
{
    static const char *const columns[] = {
        "packets_recv",
        "packets_dropped",
        "data_loss",
        "megabytes",
        "mbps",
        "jitter",
        "latency",
        "clock_error",
        "packets_overflowed",
        "packets_reordered",
        "packets_duplicated",
        "packets_unsent",
        "partial",
        "disturbed",
        "run_label",
    };
    fputs("Test,receivers,addresses,ports,bitrate,pkt_size", out);
    for (size_t i = 0; i < LP_COUNT(columns); i++)
        fprintf(out, ",%s", columns[i]);
    fputs("\r\n", out);
    for (size_t stage = 0; stage < json_array_size(stages); stage++) {
        const char *key = NULL;
        json_t *entry = NULL;
        json_object_foreach (json_array_get(stages, stage), key, entry) {
            fprintf(out, "\"%s\",%s", key, key);
            for (size_t i = 0; i < LP_COUNT(columns); i++)
                write_cell(out, json_object_get(entry, columns[i]));
            fputs("\r\n", out);
        }
    }
}
