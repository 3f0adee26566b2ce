#include "providers/openstack/teardown/discover.h"

#include <string.h>

#include "providers/openstack/resources/router.h"

struct listing {
    struct lp_os_cloud *cloud;
    enum lp_os_kind kind;
    json_t *objects;
};

static bool holds(const json_t *objects, const char *id)
{
    for (size_t i = 0; i < json_array_size(objects); i++)
        if (lp_os_is(json_array_get(objects, i), "id", id))
            return true;
    return false;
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
            holds(listing->objects, id))
            continue;
        LP_AUTO(lp_freep) char *escaped = lp_os_escape(id);
        json_t *object = NULL;
        int rc = lp_os_show(listing->cloud->login, listing->kind, escaped, &object, err);
        if (rc == 0)
            json_array_append_new(listing->objects, object);
        else if (rc != -ENOENT)
            return rc;
    }
    return 0;
}

static bool never_asked_for(const struct lp_journal *journal, enum lp_os_kind kind)
{
    for (size_t i = 0; journal && i < journal->count; i++)
        if (lp_os_kind_find(journal->entries[i].kind) == kind)
            return false;
    return journal != NULL;
}

static int list_kind(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct listing *listing = data;
    const struct lp_os_kind_row *row = &lp_os_kinds[listing->kind];
    int rc = lp_os_kind_list(listing->kind, listing->cloud->login, work->ledger->run_id, NULL,
                             &listing->objects, err);
    /* What the cloud does not have, or keeps from this user, the run cannot have made. Nor does
     * a run depend on a service that it has not used. */
    if ((rc == -ENODEV && listing->kind == LP_OS_VOLUME) || (rc == -EACCES && row->admin_only) ||
        (rc < 0 && never_asked_for(work->ledger->journal, listing->kind))) {
        listing->objects = json_array();
        rc = 0;
    }
    return rc < 0 ? rc : add_journalled(work->ledger->journal, listing, err);
}

/* Two logins to one cloud may both see a thing. */
static void add(struct lp_os_sweep *sweep, json_t *seen, struct lp_os_cloud *cloud,
                enum lp_os_kind kind, json_t *object)
{
    if (!lp_os_id(object) || json_object_get(seen, lp_os_id(object)))
        return;
    lp_json_put(seen, lp_os_id(object), json_true());
    *LP_APPEND(sweep->items, sweep->count) = (struct lp_os_found){cloud, kind, json_incref(object)};
}

struct router_ports {
    struct lp_os_cloud *cloud;
    const char *router_id;
    json_t *ports;
};

static int list_router_ports(struct lp_os_work *work, void *data, struct lp_error *err)
{
    (void)work;
    struct router_ports *router = data;
    return lp_os_device_ports(router->cloud->login, router->router_id, &router->ports, err);
}

/* Neutron makes an interface's port itself, without the run's id. */
static int add_interfaces(struct lp_os_graph *graph, struct lp_os_sweep *sweep, json_t *seen,
                          struct lp_error *err)
{
    LP_AUTO(lp_freep) struct router_ports *routers = lp_alloc_array(sweep->count, sizeof(*routers));
    size_t count = 0;
    for (size_t i = 0; i < sweep->count; i++) {
        const struct lp_os_found *found = &sweep->items[i];
        if (found->kind != LP_OS_ROUTER)
            continue;
        routers[count] = (struct router_ports){found->cloud, lp_os_id(found->object), NULL};
        lp_os_graph_add(graph, list_router_ports, &routers[count++], lp_strdup("sweep"));
    }
    int rc = lp_os_graph_run(graph, NULL, err);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < json_array_size(routers[i].ports); k++) {
            json_t *port = json_array_get(routers[i].ports, k);
            if (lp_os_is_interface(port) &&
                json_object_get(seen, lp_os_text(port, "network_id") ?: ""))
                add(sweep, seen, routers[i].cloud, LP_OS_INTERFACE, port);
        }
        json_decref(routers[i].ports);
    }
    return rc;
}

static int by_kind_and_name(const void *a, const void *b)
{
    const struct lp_os_found *one = a;
    const struct lp_os_found *other = b;
    if (one->kind != other->kind)
        return one->kind < other->kind ? -1 : 1;
    return strverscmp(lp_os_found_name(one), lp_os_found_name(other));
}

static int list_all(struct lp_os_graph *graph, struct lp_os_sweep *out, struct lp_error *err)
{
    const struct lp_os_tracker *ledger = graph->ledger;
    size_t count = ledger->cloud_count * LP_OS_KIND_COUNT;
    LP_AUTO(lp_freep) struct listing *listings = lp_alloc_array(count, sizeof(*listings));
    for (size_t i = 0; i < count; i++) {
        listings[i].cloud = ledger->clouds[i / LP_OS_KIND_COUNT];
        listings[i].kind = (enum lp_os_kind)(i % LP_OS_KIND_COUNT);
        const struct lp_os_kind_row *row = &lp_os_kinds[listings[i].kind];
        if (!row->implied && (!row->admin_only || listings[i].cloud->is_admin))
            lp_os_graph_add(graph, list_kind, &listings[i], lp_strdup("sweep"));
    }
    int rc = lp_os_graph_run(graph, NULL, err);

    LP_AUTO(lp_os_json_freep) json_t *seen = json_object();
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; k < json_array_size(listings[i].objects); k++) {
            json_t *object = json_array_get(listings[i].objects, k);
            add(out, seen, listings[i].cloud,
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

int lp_os_sweep(struct lp_os_graph *graph, struct lp_os_sweep *out, struct lp_error *err)
{
    LP_AUTO(lp_os_work_done) struct lp_os_work work = lp_os_graph_follow(graph, "teardown");
    lp_os_work_begin(&work, "sweep");
    int rc = list_all(graph, out, err);
    lp_os_work_rescale(&work, LP_MAX(out->count, 1));
    return lp_os_work_end_call(&work, rc);
}

void lp_os_sweep_done(struct lp_os_sweep *sweep)
{
    for (size_t i = 0; i < sweep->count; i++)
        json_decref(sweep->items[i].object);
    free(sweep->items);
    *sweep = (struct lp_os_sweep){0};
}

bool lp_os_sweep_misses_some(const struct lp_os_sweep *sweep, const struct lp_journal *journal)
{
    for (size_t i = 0; journal && i < journal->count; i++) {
        const struct lp_journal_entry *entry = &journal->entries[i];
        enum lp_os_kind kind = lp_os_kind_find(entry->kind);
        bool missed = kind < LP_OS_KIND_COUNT && !entry->gone && !lp_node_text(entry->fields, "id");
        for (size_t k = 0; missed && k < sweep->count; k++)
            missed = sweep->items[k].kind != kind ||
                     !lp_os_is(sweep->items[k].object, "name", lp_node_text(entry->fields, "name"));
        if (missed)
            return true;
    }
    return false;
}

const char *lp_os_found_name(const struct lp_os_found *found)
{
    const char *name = lp_os_text(found->object, "name");
    if (name && *name)
        return name;
    return lp_os_text(found->object, "floating_ip_address")
               ?: lp_os_first_address(lp_os_get(found->object, "fixed_ips"))
                      ?: lp_os_id(found->object);
}
