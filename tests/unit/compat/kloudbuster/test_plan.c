#include "compat/kloudbuster/plan.h"

#include "base/clock.h"
#include "compat/kloudbuster/result.h"
#include "scratch_folder.h"

#define TOPOLOGY "servers_rack: [s1, s2]\nclients_rack: [c1]"
#define TENANTS                                                                                    \
    "tenant_name: demo\nserver_user: {username: s, password: hunter2}\n"                           \
    "client_user: {username: c, password: hunter2}"
#define STAGES(total, start, multiple)                                                             \
    "server: {vms_per_network: " #total "}\n"                                                      \
    "client: {progression: {enabled: True, vm_start: " #start ", vm_multiple: " #multiple "}}"
#define CASE(keys)                                                                                 \
    "client: {progression: {enabled: True}, storage_tool_configs: [{description: A/b, iodepth: "   \
    "2, " keys "}]}"

struct example {
    const char *scale;
    const char *path, *want; /* In the plan, as JSON; a path may start with a job's number. */
    bool is_storage;
    const char *topology, *tenants, *testing_cloud;
};

/* clang-format off */
static const struct example examples[] = {
    {"", "0", .want = "{'name':'http','type':'http','parallelism':1000,'rate':1000,'timeout':'5s',"
                      "'keep_alive':true,'body_size':'32KiB'}"},
    {"", "duration", .want = "'30s'"},
    {"client: {http_tool_configs: {rate_limit: 0}}", "0.rate", .want = "null"},
    {"server: {number_tenants: 2, routers_per_tenant: 3, networks_per_router: 5, "
     "vms_per_network: 7}", "fleet.agents", .want = "210"},
    {STAGES(20, 1, 5), "steps.values", .want = "[1,5,10,15,20]"},
    {STAGES(20, 0, 5), "steps.values", .want = "[5,10,15,20]"},
    {STAGES(3, 1, 1), "steps.values", .want = "[1,2,3]"},
    {STAGES(7, 1, 3), "fleet.agents", .want = "6"},
    {"client: {progression: {enabled: True, http_stop_limit: [9, 99.9]}}", "limits",
     .want = "{'shortfall':'none','backlog':'none','unanswered':9,'p99_9':'5s','errors':'none'}"},
    {"", "fleet.servers.flavor", .want = "{'vcpus':1,'ram':'2GiB','disk':'0B'}"},
    {"cleanup_resources: False", "fleet.keep", .want = "true"},
    {"client: {availability_zone: 'az:h'}", "fleet.clients.zones", .want = "['az:h']"},
    {"", "fleet.servers.zones", "['nova:s1','nova:s2']", .topology = TOPOLOGY},
    {"client: {availability_zone: az}", "fleet.clients.zones", "['az:c1']", .topology = TOPOLOGY},
    {"", "fleet.topology", "'rack-to-rack'", .topology = TOPOLOGY},
    {"", "fleet.topology", "'north-south'", .testing_cloud = "./b"},
    {"", "fleet.clients", "{'project':'demo','username':'c','password_variable':"
                          "'LONGPOLE_CLIENT_PASSWORD'}", .topology = TOPOLOGY, .tenants = TENANTS},
    {"server: {number_tenants: 2, routers_per_tenant: 3}", "fleet.servers.routers", "6",
     .tenants = TENANTS},

    {"", "fleet.clients.volume", "'10GiB'", .is_storage = true},
    {"client: {storage_stage_configs: {target: ephemeral, disk_size: 3}}",
     "fleet.clients.ephemeral", "'3GiB'", .is_storage = true},
    {"", "2.read_share", "'70%'", .is_storage = true},
    {"", "5.after", "'5-sequential-write'", .is_storage = true},
    /* 60 MiB/s is 960 requests of 64 KiB a second, and passes over 1 GiB in 17.067 s. */
    {"", "3.rate", "960", .is_storage = true},
    {"", "3.duration", "'17067ms'", .is_storage = true},
    {CASE("mode: read, block_size: 4k, runtime: 0"), "0.limit_bytes", "'1GiB'", .is_storage = true},
    {CASE("mode: read, block_size: 4k, runtime: 1, rate: 40k, rate_iops: 50"), "0.rate", "10",
     .is_storage = true},
    {CASE("mode: randwrite, block_size: 4k, runtime: 1, rate_iops: 9"), "limits.1-a-b.shortfall",
     "'20%'", .is_storage = true},
    {CASE("mode: randwrite, block_size: 4k, runtime: 1, rate_iops: 9"), "limits.1-a-b.errors",
     "'20%'", .is_storage = true},
    {CASE("mode: read, block_size: 4k, runtime: 1"), "limits.1-a-b", "{'errors':'20%'}",
     .is_storage = true},
    {CASE("mode: randrw, block_size: 4k, runtime: 1, rate_iops: 9"), "limits.1-a-b",
     "{'errors':'20%'}", .is_storage = true},
    {CASE("mode: read, block_size: 4k, runtime: 1, rate_iops: 9"), "limits.1-a-b",
     "{'errors':'20%'}", .is_storage = true},
};
/* clang-format on */

static const char *file_of(const char *path, const char *text)
{
    if (!text || !*text)
        return NULL;
    scratch_write(path, text);
    return path;
}

static void read_config(const struct example *example, struct lp_kb_config *config)
{
    const struct lp_kb_files files = {
        file_of("scale", example->scale), file_of("topology", example->topology),
        file_of("tenants", example->tenants), .is_storage = example->is_storage};
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    struct lp_error err;
    if (lp_kb_config_read(&files, config, &warnings, &err) < 0)
        fail_msg("%s", err.text);
}

/* Takes the value. Quotes are written as apostrophes. */
static void assert_json(json_t *value, const char *want)
{
    LP_AUTO(lp_freep)
    char *got = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
    for (char *quote = got; (quote = strchr(quote, '"'));)
        *quote = '\'';
    assert_string_equal(got, want);
}

static const struct lp_node *find(const struct lp_node *plan, const char *path)
{
    if (path[0] > '9')
        return lp_node_get_path(plan, path);
    const struct lp_node *job = lp_node_get(plan, "jobs")->items[path[0] - '0'];
    return path[1] ? lp_node_get_path(job, path + 2) : job;
}

TEST(files_become_the_plan_that_kloudbuster_would_have_run)
{
    for (const struct example *each = examples; each < examples + LP_COUNT(examples); each++) {
        LP_AUTO(lp_kb_config_done) struct lp_kb_config config = {0};
        read_config(each, &config);
        const struct lp_kb_options venue = {"openstack", "./a", each->testing_cloud, NULL};
        LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
        LP_AUTO(lp_node_freep) struct lp_node *plan = NULL;
        struct lp_error err;
        struct lp_fleet fleet;
        if (lp_kb_plan(&config, &venue, &plan, &warnings, &err) < 0 ||
            lp_fleet_read(lp_node_get(plan, "fleet"), &fleet, &err) < 0)
            fail_msg("%s", err.text);
        assert_json(lp_json_from_node(find(plan, each->path)), each->want);
    }
}

TEST(an_http_stage_keeps_statuses_apart_and_marks_lower_bounds)
{
    LP_AUTO(lp_kb_config_done) struct lp_kb_config config = {0};
    read_config(&(struct example){.scale = STAGES(3, 1, 1)}, &config);
    LP_AUTO(lp_load_done) struct lp_load load = {0};
    struct lp_step *step = LP_APPEND(load.steps, load.step_count);
    *step = (struct lp_step){.window_s = 2, .agents_expected = 3, .agents_reported = 2};
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row = (struct lp_row){lp_strdup("http"), lp_strdup("http"),  .ok = 95,
                           .failed = 30,      .timed_out = 3,     .unsent = 2,
                           .bytes = 204800,   .per_second = 47.4, .active_s = 2};
    lp_row_add_cause(row, "http_503", 20);
    lp_row_add_cause(row, "refused", 10);
    lp_histogram_add(&row->latency, 250 * LP_US, 95);
    lp_histogram_add(&row->latency, 5 * LP_S, 5);
    row->latency.at_least_ns = 5 * LP_S;

    json_t *stages = json_array();
    lp_kb_result_add_stages(stages, &config, &load, NULL);
    assert_json(stages,
                "[{'tool':'longpole','total_client_vms':3,'timeout_vms':1,'broken_limits':[],"
                "'description':'-- Stage 1: 3 VM(s), 3000 Connections, 3000 Expected RPS --',"
                "'total_server_vms':3,'total_connections':3000,'http_rate_limit':3000,"
                "'http_total_req':115,'http_rps':47,'http_throughput_kbytes':100,"
                "'http_sock_err':10,'http_sock_timeout':5,'http_status_err':20,"
                "'latency_stats':[[50,250],[75,250],[90,250],[99,5000000],[99.9,5000000],"
                "[99.99,5000000],[99.999,5000000]],"
                "'latency_stats_at_least':[99,99.9,99.99,99.999]}]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_become_the_plan_that_kloudbuster_would_have_run),
        scratch_test(an_http_stage_keeps_statuses_apart_and_marks_lower_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
