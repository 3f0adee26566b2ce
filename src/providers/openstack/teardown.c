#include "providers/openstack/teardown.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "providers/openstack/foreign.h"
#include "providers/task_graph.h"

/* How long after its request a resource may still appear. */
#define LATE_ARRIVAL_S 10
#define ROUNDS_MAX 8

struct found {
    struct lp_os_cloud *cloud;
    enum lp_os_kind kind;
    json_t *object;
    json_t *stuck; /* Why it was given up on, in this round or an earlier one; or NULL. */
};

struct sweep {
    struct found *items; /* In the order of their kinds. */
    size_t count;
};

/* Finding what a run has: all that carries its id, and all that its journal names. */

struct listing {
    struct lp_os_cloud *cloud;
    enum lp_os_kind kind;
    json_t *objects;
};

/* For people: its name, else its address or id. */
static const char *found_name(const struct found *found)
{
    const char *name = lp_json_text_at(found->object, "name");
    if (name && *name)
        return name;
    return lp_json_text_at(found->object, "floating_ip_address")
               ?: lp_os_first_address(lp_json_at(found->object, "fixed_ips"))
                      ?: lp_os_id(found->object);
}

/* What has been renamed since it was made is still the run's. */
static int add_journalled(const struct lp_journal *journal, struct listing *listing,
                          struct lp_error *err)
{
    LP_AUTO(lp_freep) char *where = lp_format("%zu", listing->cloud->journal_entry);
    for (size_t i = 0; journal && i < journal->count; i++) {
        const struct lp_journal_entry *entry = &journal->entries[i];
        const char *id = lp_node_text(entry->fields, "id");
        if (entry->gone || !id || lp_os_kind_find(entry->kind) != listing->kind ||
            strcmp(lp_node_text(entry->fields, "in") ?: "", where) != 0 ||
            lp_os_holds(listing->objects, id))
            continue;
        LP_AUTO(lp_freep) char *escaped = lp_rest_escape(id);
        json_t *object = NULL;
        int rc = lp_os_show(listing->cloud->login, listing->kind, escaped, &object, err);
        if (rc == 0)
            json_array_append_new(listing->objects, object);
        else if (rc != -ENOENT)
            return rc;
    }
    return 0;
}

static int list_kind(struct lp_work *work, void *data, struct lp_error *err)
{
    struct listing *listing = data;
    const struct lp_os_kind_row *row = &lp_os_kinds[listing->kind];
    int rc = lp_os_kind_list(listing->kind, listing->cloud->login, work->tracker->run_id, NULL,
                             &listing->objects, err);
    /* What the cloud does not have, or keeps from this user, the run cannot have made. Nor does
     * a run depend on a service that it has not used. */
    if ((rc == -ENODEV && listing->kind == LP_OS_VOLUME) || (rc == -EACCES && row->admin_only) ||
        (rc < 0 && lp_os_kind_is_unused(work->tracker->journal, listing->kind))) {
        listing->objects = json_array();
        rc = 0;
    }
    return rc < 0 ? rc : add_journalled(work->tracker->journal, listing, err);
}

/* Two logins to one cloud may both see a thing. */
static void add_found(struct sweep *sweep, json_t *seen, struct lp_os_cloud *cloud,
                      enum lp_os_kind kind, json_t *object)
{
    if (!lp_os_id(object) || json_object_get(seen, lp_os_id(object)))
        return;
    lp_json_put(seen, lp_os_id(object), json_true());
    *LP_APPEND(sweep->items, sweep->count) = (struct found){cloud, kind, json_incref(object), NULL};
}

struct router_ports {
    struct lp_os_cloud *cloud;
    const char *router_id;
    json_t *ports;
};

static int list_router_ports(struct lp_work *work, void *data, struct lp_error *err)
{
    (void)work;
    struct router_ports *router = data;
    return lp_os_device_ports(router->cloud->login, router->router_id, &router->ports, err);
}

/* Neutron makes an interface's port itself, without the run's id. */
static int add_interfaces(struct lp_staging_graph *graph, struct sweep *sweep, json_t *seen,
                          struct lp_error *err)
{
    LP_AUTO(lp_freep) struct router_ports *routers = lp_alloc_array(sweep->count, sizeof(*routers));
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct found *found = &sweep->items[i];
        if (found->kind != LP_OS_ROUTER)
            continue;
        routers[count] = (struct router_ports){found->cloud, lp_os_id(found->object), NULL};
        lp_staging_graph_add(graph, list_router_ports, &routers[count++], lp_strdup("sweep"));
    }
    int rc = lp_staging_graph_run(graph, NULL, err);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < json_array_size(routers[i].ports); k++) {
            json_t *port = json_array_get(routers[i].ports, k);
            if (lp_os_is_interface(port) &&
                json_object_get(seen, lp_json_text_at(port, "network_id") ?: ""))
                add_found(sweep, seen, routers[i].cloud, LP_OS_INTERFACE, port);
        }
        json_decref(routers[i].ports);
    }
    return rc;
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct found *one = a;
    const struct found *other = b;
    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    return strverscmp(found_name(one), found_name(other));
}

static int list_all(struct lp_staging_graph *graph, struct sweep *out, struct lp_error *err)
{
    const struct lp_os_clouds *clouds = lp_os_tracker_clouds(graph->tracker);
    size_t count = clouds->count * LP_OS_KIND_COUNT;
    LP_AUTO(lp_freep) struct listing *listings = lp_alloc_array(count, sizeof(*listings));
    for (size_t i = 0; i < count; i++) {
        listings[i].cloud = clouds->items[i / LP_OS_KIND_COUNT];
        listings[i].kind = (enum lp_os_kind)(i % LP_OS_KIND_COUNT);
        const struct lp_os_kind_row *row = &lp_os_kinds[listings[i].kind];
        if (!row->implied && (!row->admin_only || listings[i].cloud->is_admin))
            lp_staging_graph_add(graph, list_kind, &listings[i], lp_strdup("sweep"));
    }
    int rc = lp_staging_graph_run(graph, NULL, err);

    json_auto_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < json_array_size(listings[i].objects); k++) {
            json_t *object = json_array_get(listings[i].objects, k);
            add_found(out, seen, listings[i].cloud,
                      lp_os_is_interface(object) ? LP_OS_INTERFACE : listings[i].kind, object);
        }
        json_decref(listings[i].objects);
    }
    struct lp_error later;
    int later_rc = add_interfaces(graph, out, seen, rc < 0 ? &later : err);
    if (out->count > 0)
        qsort(out->items, out->count, sizeof(*out->items), by_kind_and_name);
    return rc < 0 ? rc : later_rc;
}

/* Runs its listings on the graph; if some fail, `out` has what the others found. A kind that goes
 * with what holds it is left out, except the interfaces that join the run's routers to the run's
 * networks. It is one record, whose scale is the number found. */
static int find_all(struct lp_staging_graph *graph, struct sweep *out, struct lp_error *err)
{
    LP_AUTO(lp_work_done) struct lp_work work = lp_staging_graph_follow(graph, "teardown");
    lp_work_begin(&work, "sweep");
    int rc = list_all(graph, out, err);
    lp_work_rescale(&work, LP_MAX(out->count, 1));
    return lp_work_end_call(&work, rc);
}

static void sweep_done(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++) {
        json_decref(sweep->items[i].object);
        json_decref(sweep->items[i].stuck);
    }
    free(sweep->items);
    *sweep = (struct sweep){0};
}

/* Whether the journal has something that was asked for with no answer, and has not shown up. */
static bool sweep_is_incomplete(const struct sweep *sweep, const struct lp_journal *journal)
{
    for (size_t i = 0; journal && i < journal->count; i++) {
        const struct lp_journal_entry *entry = &journal->entries[i];
        enum lp_os_kind kind = lp_os_kind_find(entry->kind);
        bool missed = kind < LP_OS_KIND_COUNT && !entry->gone && !lp_node_text(entry->fields, "id");
        for (size_t k = 0; missed && k < sweep->count; k++)
            missed = sweep->items[k].kind != kind ||
                     !lp_json_has_text(sweep->items[k].object, "name",
                                       lp_node_text(entry->fields, "name"));
        if (missed)
            return true;
    }
    return false;
}

/* Removing it. */

/* One Keystone's project has resources, quotas and a default security group in each region. */
static bool is_in(const struct found *found, const struct lp_os_cloud *cloud)
{
    return cloud == found->cloud || (found->kind == LP_OS_PROJECT && cloud->is_admin &&
                                     lp_os_cloud_same_keystone(cloud, found->cloud) &&
                                     !lp_os_cloud_same(cloud, found->cloud));
}

static int clear_project(struct lp_work *work, const struct found *found, struct lp_error *err)
{
    const struct lp_os_clouds *clouds = lp_os_tracker_clouds(work->tracker);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < clouds->count; i++)
        if (is_in(found, clouds->items[i]))
            rc = lp_os_project_clear(work, clouds->items[i], lp_os_id(found->object), err);
    return rc;
}

/* Fails if something that is not the run's would go with it. */
static int check_found(struct lp_work *work, void *data, struct lp_error *err)
{
    struct found *found = data;
    if (!lp_os_foreign_is_possible(found->kind))
        return 0;
    const struct lp_os_clouds *clouds = lp_os_tracker_clouds(work->tracker);
    const char *kind = lp_os_kinds[found->kind].name;
    work->scale = lp_tracker_count(work->tracker, kind, 0);
    lp_work_begin(work, "%s_check", kind);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < clouds->count; i++)
        if (is_in(found, clouds->items[i]))
            rc = lp_os_foreign_check(work->tracker, clouds->items[i], found->kind, found->object,
                                     err);
    if (rc == -ENOTEMPTY)
        found->stuck = lp_json_string(err->text);
    return lp_work_end_call(work, rc);
}

static int remove_found(struct lp_work *work, void *data, struct lp_error *err)
{
    struct found *found = data;
    if (found->stuck) /* One wait for it is enough. */
        return lp_error_set(err, -ETIMEDOUT, "%s", json_string_value(found->stuck));
    const char *id = lp_os_id(found->object);
    struct lp_os_login *login = found->cloud->login;
    int rc = check_found(work, found, err);
    if (rc < 0)
        return rc;
    if (found->kind == LP_OS_INTERFACE) {
        rc = lp_os_router_leave(work, login, lp_json_text_at(found->object, "device_id"), NULL, id,
                                err);
        if (rc == 0)
            lp_tracker_gone(work->tracker, id);
        return rc;
    }
    if (found->kind == LP_OS_PROJECT)
        rc = clear_project(work, found, err);
    if (rc == 0)
        rc = lp_os_remove(work, login, found->kind, id, err);
    if (rc == -ETIMEDOUT)
        found->stuck = lp_json_string(err->text);
    return rc;
}

/* A round's tasks, by what they refer to. A resource is removed before those that it uses. */
struct order {
    struct lp_staging_graph *graph;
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
        lp_staging_graph_after(order->graph, task,
                               (size_t)json_integer_value(json_array_get(holders, i)));
}

static void note_what_it_holds(struct order *order, json_t *object, size_t task)
{
    static const char *const keys[] = {"port_id", "router_id", "network_id", "user_id"};
    for (size_t i = 0; i < LP_COUNT(keys); i++)
        note_holder(order, lp_json_text_at(object, keys[i]), task);
    const json_t *groups = lp_json_at(object, "security_groups");
    for (size_t i = 0; i < json_array_size(groups); i++)
        note_holder(order, json_string_value(json_array_get(groups, i)), task);
    const json_t *volumes = lp_json_at(object, "os-extended-volumes:volumes_attached");
    for (size_t i = 0; i < json_array_size(volumes); i++)
        note_holder(order, lp_os_id(json_array_get(volumes, i)), task);
    json_t *networks = lp_json_at(object, "addresses"); /* A server knows them by name. */
    for (void *at = json_object_iter(networks); at; at = json_object_iter_next(networks, at))
        note_holder(order, json_object_iter_key(at), task);
}

static char *subject_of(const struct found *found, const char *run_id)
{
    LP_AUTO(lp_freep) char *prefix = lp_os_kind_name(run_id, "");
    const char *name = found_name(found);
    return lp_strdup(strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : name);
}

static void add_task(struct order *order, struct found *found)
{
    struct lp_staging_graph *graph = order->graph;
    size_t task =
        lp_staging_graph_add(graph, remove_found, found, subject_of(found, graph->tracker->run_id));
    const char *device_id = lp_json_text_at(found->object, "device_id");
    const json_t *device = device_id ? json_object_get(order->tasks, device_id) : NULL;
    follow_holders(order, lp_os_id(found->object), task);
    if (found->kind == LP_OS_NETWORK)
        follow_holders(order, lp_json_text_at(found->object, "name"), task);
    if (device) /* A port goes after its server. */
        lp_staging_graph_after(graph, task, (size_t)json_integer_value(device));
    /* A server that is being built may not have its port yet, and Nova waits five minutes for one
     * that vanishes then. The two have the same name. */
    LP_AUTO(lp_freep) char *server_key = lp_format("server %s", found_name(found));
    if (found->kind == LP_OS_SERVER)
        note_holder(order, server_key, task);
    if (found->kind == LP_OS_PORT && !device)
        follow_holders(order, server_key, task);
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

static void report_removed(const struct lp_os_teardown *how, const struct found *found)
{
    if (how->cleanup)
        how->cleanup->found(how->cleanup, lp_os_kinds[found->kind].name, found_name(found));
}

/* Projects go only once a whole sweep has found nothing else. Neutron gives a project a default
 * security group whenever something is made in it, and only the project can tell whose that is. */
static size_t due_count(const struct sweep *sweep, bool whole)
{
    size_t count = 0;
    while (count < sweep->count && sweep->items[count].kind != LP_OS_PROJECT)
        count++;
    return count == 0 && whole ? sweep->count : count;
}

/* `stuck` has the reason for each id that has been given up on, and is added to. */
static int remove_round(struct lp_staging_graph *graph, const struct sweep *sweep, size_t count,
                        const struct lp_os_teardown *how, json_t *stuck, size_t *out_removed,
                        struct lp_error *err)
{
    json_auto_t *holders = json_object();
    json_auto_t *tasks = json_object();
    struct order order = {graph, holders, tasks};
    size_t first = graph->count;
    lp_tracker_reset_counts(graph->tracker);
    for (size_t i = 0; i < count; i++) {
        lp_tracker_count(graph->tracker, lp_os_kinds[sweep->items[i].kind].name, +1);
        sweep->items[i].stuck =
            json_incref(json_object_get(stuck, lp_os_id(sweep->items[i].object)));
        add_task(&order, &sweep->items[i]);
    }
    bool projects = count > 0 && sweep->items[0].kind == LP_OS_PROJECT;
    int rc = lp_staging_graph_run(graph, projects ? "removing the projects" : "tearing down", err);
    for (size_t i = 0; i < count; i++) {
        if (sweep->items[i].stuck)
            lp_json_put(stuck, lp_os_id(sweep->items[i].object), LP_TAKE(sweep->items[i].stuck));
        if (lp_staging_graph_succeeded(graph, first + i)) {
            report_removed(how, &sweep->items[i]);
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
static int first_sweep(struct lp_staging_graph *graph, struct sweep *out, struct lp_error *err)
{
    const struct lp_tracker *tracker = graph->tracker;
    for (;;) {
        bool recent = tracker->journal && is_recent(tracker->journal);
        int rc = find_all(graph, out, err);
        if (rc < 0 || !recent || !sweep_is_incomplete(out, tracker->journal))
            return rc;
        sweep_done(out);
        lp_retry_pause(&tracker->retry, 2 * LP_S, err);
    }
}

/* `err` has the first failure. All else that was given up on is added to it. */
static int say_what_remains(const struct sweep *sweep, size_t removed, const json_t *stuck,
                            const char *run_id, int rc, struct lp_error *err)
{
    for (size_t i = 0; i < sweep->count; i++) {
        const struct found *found = &sweep->items[i];
        const char *why =
            json_string_value(found->stuck ?: json_object_get(stuck, lp_os_id(found->object)));
        const struct lp_error so_far = *err;
        LP_AUTO(lp_freep) char *subject = subject_of(found, run_id);
        if (why && !strstr(so_far.text, why))
            lp_error_write(err, 0, "%s; %s: %s", so_far.text, subject, why);
    }
    size_t left = sweep->count - removed;
    return left == 0
               ? rc
               : lp_error_wrap(err, rc, "%zu resource%s left", left, left == 1 ? " is" : "s are");
}

/* The dry run. What only a kept resource uses is listed, though it too would stay. */
static int report_removable(struct lp_staging_graph *graph, const struct sweep *sweep,
                            const struct lp_os_teardown *how, struct lp_error *err)
{
    const char *run_id = graph->tracker->run_id;
    size_t first = graph->count;
    for (size_t i = 0; i < sweep->count; i++)
        lp_staging_graph_add(graph, check_found, &sweep->items[i],
                             subject_of(&sweep->items[i], run_id));
    int rc = lp_staging_graph_run(graph, NULL, err);
    size_t count = 0;
    bool keeps_projects = false;
    for (size_t i = 0; i < sweep->count; i++) {
        bool is_project = sweep->items[i].kind == LP_OS_PROJECT;
        if (!lp_staging_graph_succeeded(graph, first + i)) {
            keeps_projects |= !is_project;
        } else if (!is_project || !keeps_projects) {
            report_removed(how, &sweep->items[i]);
            count++;
        }
    }
    return rc < 0 ? say_what_remains(sweep, count, NULL, run_id, rc, err) : 0;
}

int lp_os_tear_down(struct lp_tracker *tracker, const struct lp_os_teardown *how,
                    struct lp_error *err)
{
    tracker->retry.uninterruptible = true;
    LP_AUTO(lp_staging_graph_done)
    struct lp_staging_graph graph = {.tracker = tracker,
                                     .concurrency = how->concurrency,
                                     .keep_going = true,
                                     .progress = how->progress};
    bool dry_run = how->cleanup && how->cleanup->dry_run;
    json_auto_t *stuck = json_object();
    for (int round = 0; round < ROUNDS_MAX; round++) {
        LP_AUTO(sweep_done) struct sweep sweep = {0};
        int swept = round == 0 ? first_sweep(&graph, &sweep, err) : find_all(&graph, &sweep, err);
        struct lp_error later;
        if (dry_run) {
            int rc = report_removable(&graph, &sweep, how, swept < 0 ? &later : err);
            return swept < 0 ? swept : rc;
        }
        if (sweep.count == 0)
            return swept;
        /* One service being down is no reason to leave what the others hold. */
        size_t removed = 0;
        int rc = remove_round(&graph, &sweep, due_count(&sweep, swept == 0), how, stuck, &removed,
                              swept < 0 ? &later : err);
        if (swept < 0 || (rc < 0 && removed == 0))
            return say_what_remains(&sweep, removed, stuck, tracker->run_id, swept < 0 ? swept : rc,
                                    err);
    }
    return lp_error_set(err, -EIO, "the cloud still lists the run's resources after %d rounds",
                        ROUNDS_MAX);
}

/* Logging in again for a dead run. */

/* With other credentials a sweep could find nothing, and look like a success. */
static bool sees_the_run(const struct lp_os_cloud *cloud, const struct lp_node *recorded)
{
    LP_AUTO(lp_freep) char *address = lp_os_cloud_address(cloud);
    const char *region = lp_node_text(recorded, "region");
    if (strcmp(address, lp_node_text(recorded, "address") ?: "") != 0 ||
        (region && strcmp(region, cloud->region ?: "") != 0))
        return false;
    return cloud->is_admin ||
           (!lp_node_text(recorded, "admin") &&
            strcmp(cloud->project_id, lp_node_text(recorded, "project_id") ?: "") == 0);
}

static int try_source(struct lp_tracker *tracker, const struct lp_os_source *source, size_t entry,
                      struct lp_error *err)
{
    const struct lp_node *recorded = tracker->journal->entries[entry].fields;
    struct lp_os_cloud *cloud = NULL;
    int rc = lp_os_tracker_open(tracker, source, &cloud, err);
    if (rc < 0)
        return rc;
    cloud->journal_entry = entry;
    if (sees_the_run(cloud, recorded))
        return 0;
    struct lp_os_clouds *clouds = lp_os_tracker_clouds(tracker);
    lp_os_cloud_close(clouds->items[--clouds->count]);
    return lp_error_invalid(err,
                            "the run was made at %s as %s%s, and these credentials are not; give "
                            "the right ones with --cloud",
                            lp_node_text(recorded, "address") ?: "another cloud",
                            lp_node_text(recorded, "admin") ? "an admin" : "a member of project ",
                            lp_node_text(recorded, "admin") ? "" : lp_node_text(recorded, "project_id") ?: "");
}

/* With the command line's credentials where they fit, else with the run's own. */
static int reopen(struct lp_tracker *tracker, const char *given, size_t entry, struct lp_error *err)
{
    const struct lp_node *recorded = tracker->journal->entries[entry].fields;
    /* The region is the run's, whatever OS_REGION_NAME now says. */
    const char *space = strchr(lp_node_text(recorded, "address") ?: "", ' ');
    struct lp_os_source source = {.cloud = given, .region = space ? space + 1 : ""};
    if (given && try_source(tracker, &source, entry, err) == 0)
        return 0;
    source = (struct lp_os_source){
        .region = source.region,
        .cloud = lp_node_text(recorded, "cloud"),
        .file = lp_node_text(recorded, "file"),
        .project = lp_node_text(recorded, "project"),
        .username = lp_node_text(recorded, "username"),
        .password_variable = lp_node_text(recorded, "password_variable"),
    };
    struct lp_error ignored;
    return try_source(tracker, &source, entry, given ? &ignored : err);
}

/* Goes on past a cloud that cannot be reached, and gives the last such failure. */
static int reopen_all(struct lp_tracker *tracker, const char *given, struct lp_error *err)
{
    int result = 0;
    for (size_t i = 0; i < tracker->journal->count; i++) {
        const struct lp_journal_entry *entry = &tracker->journal->entries[i];
        struct lp_error reason;
        int rc = strcmp(entry->kind, "cloud") == 0 ? reopen(tracker, given, i, &reason) : 0;
        if (rc < 0) {
            result = rc;
            *err = reason;
        }
    }
    return result;
}

int lp_os_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err)
{
    LP_AUTO(lp_os_tracker_freep) struct lp_tracker *tracker = lp_os_tracker_new(cleanup->run_id);
    if (journal)
        lp_tracker_resume(tracker, journal);
    struct lp_os_cloud *cloud = NULL;
    int opened = journal
                     ? reopen_all(tracker, cleanup->cloud, err)
                     : lp_os_tracker_open(tracker, &(struct lp_os_source){.cloud = cleanup->cloud},
                                          &cloud, err);
    struct lp_os_teardown how = {.concurrency = LP_OS_TEARDOWN_CONCURRENCY, .cleanup = cleanup};
    struct lp_error later;
    int rc = lp_os_tracker_clouds(tracker)->count
                 ? lp_os_tear_down(tracker, &how, opened < 0 ? &later : err)
                 : 0;
    return opened < 0 ? opened : rc;
}
