#include "providers/openstack/teardown/teardown.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "providers/openstack/resources/project.h"
#include "providers/openstack/resources/router.h"
#include "providers/openstack/teardown/discover.h"

/* How long after it was asked for a thing may still turn up. */
#define LATE_ARRIVAL_S 10
#define ROUNDS_MAX 8

static int remove_found(struct lp_os_work *work, void *data, struct lp_error *err)
{
    const struct lp_os_found *found = data;
    const char *id = lp_os_id(found->object);
    struct lp_os_login *login = found->cloud->login;
    int rc = 0;
    if (found->kind == LP_OS_INTERFACE) {
        rc = lp_os_router_leave(work, login, lp_os_text(found->object, "device_id"), NULL, id, err);
        if (rc == 0)
            lp_os_tracker_gone(work->ledger, id);
        return rc;
    }
    if (found->kind == LP_OS_PROJECT)
        rc = lp_os_project_clear(work, found->cloud, id, err);
    return rc < 0 ? rc : lp_os_remove(work, login, found->kind, id, err);
}

/* A round's tasks, by what they refer to. A thing goes before the ones that it holds on to. */
struct order {
    struct lp_os_graph *graph;
    json_t *holders; /* From an id to the tasks that must end before it can go. */
    json_t *tasks;   /* From an id to its own task. */
};

static void note_holder(struct order *order, const char *id, size_t task)
{
    if (!id)
        return;
    if (!json_object_get(order->holders, id))
        lp_json_put(order->holders, id, json_array());
    json_array_append_new(json_object_get(order->holders, id), lp_json_integer(task));
}

static void follow_holders(struct order *order, const char *id, size_t task)
{
    const json_t *holders = id ? json_object_get(order->holders, id) : NULL;
    for (size_t i = 0; i < json_array_size(holders); i++)
        lp_os_graph_after(order->graph, task,
                          (size_t)json_integer_value(json_array_get(holders, i)));
}

static void note_what_it_holds(struct order *order, json_t *object, size_t task)
{
    static const char *const keys[] = {"port_id", "router_id", "network_id", "user_id"};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        note_holder(order, lp_os_text(object, keys[i]), task);
    const json_t *groups = lp_os_get(object, "security_groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        note_holder(order, json_string_value(json_array_get(groups, i)), task);
    const json_t *volumes = lp_os_get(object, "os-extended-volumes:volumes_attached");
    for (size_t i = 0; i < json_array_size(volumes); i++)
        note_holder(order, lp_os_id(json_array_get(volumes, i)), task);
    json_t *networks = lp_os_get(object, "addresses"); /* A server knows them by name. */
    for (void *at = json_object_iter(networks); at; at = json_object_iter_next(networks, at))
        note_holder(order, json_object_iter_key(at), task);
}

static char *subject_of(const struct lp_os_found *found, const char *run_id)
{
    LP_AUTO(lp_freep) char *prefix = lp_os_kind_name(run_id, "");
    const char *name = lp_os_found_name(found);
    return lp_strdup(strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name);
}

static void add_task(struct order *order, struct lp_os_found *found)
{
    struct lp_os_graph *graph = order->graph;
    size_t task =
        lp_os_graph_add(graph, remove_found, found, subject_of(found, graph->ledger->run_id));
    const char *device_id = lp_os_text(found->object, "device_id");
    const json_t *device = device_id ? json_object_get(order->tasks, device_id) : NULL;
    follow_holders(order, lp_os_id(found->object), task);
    if (found->kind == LP_OS_NETWORK)
        follow_holders(order, lp_os_text(found->object, "name"), task);
    if (device) /* A port goes after its server. */
        lp_os_graph_after(graph, task, (size_t)json_integer_value(device));
    if (found->kind == LP_OS_INTERFACE) {
        /* It goes after its router's floating IPs, and before the router. */
        LP_AUTO(lp_freep) char *key = lp_format("interfaces of %s", device_id);
        follow_holders(order, device_id, task);
        note_holder(order, key, task);
    }
    if (found->kind == LP_OS_ROUTER) {
        LP_AUTO(lp_freep) char *key = lp_format("interfaces of %s", lp_os_id(found->object));
        follow_holders(order, key, task);
    }
    note_what_it_holds(order, found->object, task);
    lp_json_put(order->tasks, lp_os_id(found->object), lp_json_integer(task));
}

static void tell(const struct lp_os_teardown *how, const struct lp_os_found *found)
{
    if (how->removed)
        how->removed(how->context, lp_os_kinds[found->kind].name, lp_os_found_name(found));
}

/* Projects go only once a whole sweep has found nothing else. Neutron gives a project a default
 * security group whenever something is made in it, and only the project can tell whose that is. */
static size_t due_count(const struct lp_os_sweep *sweep, bool whole)
{
    size_t count = 0;
    while (count < sweep->count && sweep->items[count].kind != LP_OS_PROJECT)
        count++;
    return count == 0 && whole ? sweep->count : count;
}

static int remove_round(struct lp_os_graph *graph, const struct lp_os_sweep *sweep, size_t count,
                        const struct lp_os_teardown *how, size_t *out_removed, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *holders = json_object();
    LP_AUTO(lp_os_json_freep) json_t *tasks = json_object();
    struct order order = {graph, holders, tasks};
    size_t first = graph->count;
    memset(graph->ledger->counts, 0, sizeof(graph->ledger->counts));
    for (size_t i = 0; i < count; i++) {
        graph->ledger->counts[sweep->items[i].kind]++;
        add_task(&order, &sweep->items[i]);
    }
    bool projects = count > 0 && sweep->items[0].kind == LP_OS_PROJECT;
    int rc = lp_os_graph_run(graph, projects ? "removing the projects" : "tearing down", err);
    for (size_t i = 0; i < count; i++) {
        if (lp_os_graph_succeeded(graph, first + i)) {
            tell(how, &sweep->items[i]);
            ++*out_removed;
        }
    }
    return rc;
}

static bool is_recent(const struct lp_journal *journal)
{
    struct stat status;
    return stat(journal->path, &status) == 0 &&
           llabs(time(NULL) - status.st_mtime) <= LATE_ARRIVAL_S;
}

/* A request that was on its way when the run died may not have taken effect yet. */
static int first_sweep(struct lp_os_graph *graph, struct lp_os_sweep *out, struct lp_error *err)
{
    const struct lp_os_tracker *ledger = graph->ledger;
    for (;;) {
        bool recent = ledger->journal && is_recent(ledger->journal);
        int rc = lp_os_sweep(graph, out, err);
        if (rc < 0 || !recent || !lp_os_sweep_misses_some(out, ledger->journal))
            return rc;
        lp_os_sweep_done(out);
        lp_retry_pause(&ledger->patience, 2 * LP_S, err);
    }
}

static int say_what_remains(const struct lp_os_sweep *sweep, size_t removed, int rc,
                            struct lp_error *err)
{
    size_t left = sweep->count - removed;
    return left == 0
               ? rc
               : lp_error_wrap(err, rc, "%zu resource%s left", left, left == 1 ? " is" : "s are");
}

int lp_os_tear_down(struct lp_os_tracker *ledger, const struct lp_os_teardown *how,
                    struct lp_error *err)
{
    ledger->patience.steadfast = true;
    LP_AUTO(lp_os_graph_done)
    struct lp_os_graph graph = {.ledger = ledger,
                                .concurrency = how->concurrency,
                                .keep_going = true,
                                .progress = how->progress};
    for (int round = 0; round < ROUNDS_MAX; round++) {
        LP_AUTO(lp_os_sweep_done) struct lp_os_sweep sweep = {0};
        int swept =
            round == 0 ? first_sweep(&graph, &sweep, err) : lp_os_sweep(&graph, &sweep, err);
        for (size_t i = 0; how->dry_run && i < sweep.count; i++)
            tell(how, &sweep.items[i]);
        if (how->dry_run || sweep.count == 0)
            return swept;
        /* One service being down is no reason to leave what the others hold. */
        size_t removed = 0;
        struct lp_error later;
        int rc = remove_round(&graph, &sweep, due_count(&sweep, swept == 0), how, &removed,
                              swept < 0 ? &later : err);
        if (swept < 0 || (rc < 0 && removed == 0))
            return say_what_remains(&sweep, removed, swept < 0 ? swept : rc, err);
    }
    return lp_error_set(err, -EIO, "the cloud still lists the run's resources after %d rounds",
                        ROUNDS_MAX);
}
