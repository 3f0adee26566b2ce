/* The resources that a run makes in a cloud, one at a time: journalled, timed and marked as its
 * own. */
#pragma once

#include "providers/openstack/api.h"
#include "providers/tracker.h"

/* The kinds of thing that a run makes in a cloud, and how each carries the run's id. */

/* In the order of teardown. */
enum lp_os_kind {
    LP_OS_FLOATING_IP,
    LP_OS_SERVER,
    LP_OS_PORT,
    LP_OS_INTERFACE, /* A router's port. */
    LP_OS_VOLUME,
    LP_OS_ROUTER,
    LP_OS_SUBNET,
    LP_OS_NETWORK,
    LP_OS_RULE,
    LP_OS_SECURITY_GROUP,
    LP_OS_FLAVOR,
    LP_OS_USER,
    LP_OS_PROJECT,
    LP_OS_KIND_COUNT,
};

struct lp_os_kind_row {
    const char *name; /* In journals, messages and operations: "floating_ip". */
    const char *path;
    const char *singular, *plural; /* The API's own words. */
    enum lp_os_service service;
    bool nameless;
    bool implied;    /* It goes when what holds it does. */
    bool admin_only; /* Nobody else can have made one. */
};

extern const struct lp_os_kind_row lp_os_kinds[LP_OS_KIND_COUNT];

/* LP_OS_KIND_COUNT for a name that is not one. */
enum lp_os_kind lp_os_kind_find(const char *name);
/* "longpole-RUN_ID-SUBJECT", new. */
char *lp_os_kind_name(const char *run_id, const char *subject);
/* A new array of those that carry the run's name and mark. A service may ignore a filter that it
 * does not know, so each is checked here too. `filter` is more of a query, or NULL. */
int lp_os_kind_list(enum lp_os_kind kind, struct lp_os_login *login, const char *run_id,
                    const char *filter, json_t **out, struct lp_error *err);
/* Whether it carries them. */
bool lp_os_kind_is_marked(enum lp_os_kind kind, const struct lp_os_cloud *cloud, const char *run_id,
                          const json_t *object);
/* Whether there is a journal, and by it the run never asked for one of the kind. */
bool lp_os_kind_is_unused(const struct lp_journal *journal, enum lp_os_kind kind);
/* The id of the project that one belongs to, or NULL. */
const char *lp_os_project_of(const json_t *object);
/* Whether an array has one with that id. */
bool lp_os_holds(const json_t *objects, const char *id);

/* A tracker that also holds the clouds which a run has logged in to. */

struct lp_os_clouds {
    struct lp_os_cloud **items;
    size_t count;
};

struct lp_tracker *lp_os_tracker_new(const char *run_id);
/* Closes the clouds too. */
void lp_os_tracker_freep(struct lp_tracker **tracker);
struct lp_os_clouds *lp_os_tracker_clouds(struct lp_tracker *tracker);
/* Opens a cloud, which the tracker then owns. */
int lp_os_tracker_open(struct lp_tracker *tracker, const struct lp_os_source *source,
                       struct lp_os_cloud **out, struct lp_error *err);
/* Journals how to reach a cloud again. It comes before all that is made there. */
int lp_os_tracker_note_cloud(struct lp_tracker *tracker, struct lp_os_cloud *cloud,
                             const struct lp_os_source *source, struct lp_error *err);

/* Names a cloud and its region in a result. */
void lp_os_cloud_record(const struct lp_os_cloud *cloud, const char *side,
                        struct lp_staging *staging);

/* Making, awaiting and removing one thing in a cloud. Each call and wait is recorded in its work.
 */

/* Makes one, named after the work's subject, exactly once, and gives the cloud's description of it,
 * which has an id. Takes `fields`. For a kind without names, `filter` is a query that would find
 * this one alone. */
int lp_os_create(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 json_t *fields, const char *filter, json_t **out, struct lp_error *err);
/* Not recorded. */
int lp_os_show(struct lp_os_login *login, enum lp_os_kind kind, const char *id, json_t **out,
               struct lp_error *err);
/* Waits, as KIND_wait, until it has the status, and gives it as last seen (also on failure; `out`
 * may be NULL). -ENOTRECOVERABLE if it goes into error or vanishes; -ETIMEDOUT. */
int lp_os_await(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                const char *id, const char *status, json_t **out, struct lp_error *err);
/* Makes a volume `available` again once its server has gone, deleting any attachment left behind.
 */
int lp_os_volume_release(struct lp_work *work, struct lp_os_login *login, const char *id,
                         struct lp_error *err);
/* Deletes it and waits until it has gone. What has gone already is no error. A volume that no
 * server holds is released, or else deleted by force. -ETIMEDOUT for what is stuck. */
int lp_os_remove(struct lp_work *work, struct lp_os_login *login, enum lp_os_kind kind,
                 const char *id, struct lp_error *err);

/* lp_os_send(), recorded as `operation`. */
#define lp_os_perform(work, operation, ...)                                                        \
    (lp_work_begin((work), "%s", (operation)), lp_work_end_call((work), lp_os_send(__VA_ARGS__)))

static inline const char *lp_os_id(const json_t *object)
{
    return lp_json_text_at(object, "id");
}

/* Rounded up, as the APIs count disks. */
static inline uint64_t lp_os_gib(uint64_t bytes)
{
    return (bytes >> 30) + (bytes % (1 << 30) != 0);
}

/* What only an administrator can make: projects, their users, and flavors. */

/* For people: a project's id, after its name if the login may know that. A new string. */
char *lp_os_project_label(struct lp_os_login *login, const char *project_id);
/* The id of a role, new. -EINVAL if the cloud has none of that name. */
int lp_os_role_find(struct lp_os_cloud *cloud, const char *name, char **out, struct lp_error *err);

/* Makes a user with that role in the project, and a password that never leaves the process. Nova
 * and Cinder make things only in the project of the token. The caller frees both results. */
int lp_os_project_add_user(struct lp_work *work, struct lp_os_cloud *cloud, const char *project_id,
                           const char *role_id, char **out_user_id, struct lp_os_login **out,
                           struct lp_error *err);
/* Removes what Keystone would leave of an empty project: its quotas, its membership of images, and
 * the default security group that Neutron gave it. */
int lp_os_project_clear(struct lp_work *work, struct lp_os_cloud *cloud, const char *project_id,
                        struct lp_error *err);
/* Lets a project use a private flavor. */
int lp_os_flavor_share(struct lp_work *work, struct lp_os_cloud *cloud, const char *flavor_id,
                       const char *project_id, struct lp_error *err);

/* A router's interfaces and gateway. */

/* Adds an interface: on `subnet_id`, or else through `port_id`. Gives the port's id, new. */
int lp_os_router_join(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                      const char *subnet_id, const char *port_id, char **out_port_id,
                      struct lp_error *err);
/* Removes an interface, and with it its port. One that has gone already is no error. */
int lp_os_router_leave(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                       const char *subnet_id, const char *port_id, struct lp_error *err);
/* A NULL network clears the gateway. Gives the router; `out` may be NULL. */
int lp_os_router_set_gateway(struct lp_work *work, struct lp_os_login *login, const char *router_id,
                             const char *network_id, json_t **out, struct lp_error *err);
/* A new array of a router's or a server's ports. */
int lp_os_device_ports(struct lp_os_login *login, const char *device_id, json_t **out,
                       struct lp_error *err);
/* Whether a port is an interface of a router, be it plain, distributed or standby. */
bool lp_os_is_interface(const json_t *port);
/* The first IPv4 address in a list such as a port's `fixed_ips`, or NULL. */
const char *lp_os_first_address(const json_t *fixed_ips);

/* Flavors, and the console logs of servers. */

/* A new array of the flavors that the login can use. */
int lp_os_flavors_list(struct lp_os_login *login, json_t **out, struct lp_error *err);
/* One of that array by name or id, borrowed; -EINVAL, with the nearest name. */
int lp_os_flavor_find(const json_t *flavors, const char *name, const json_t **out,
                      struct lp_error *err);

/* The end of a server's console log, without secrets; a new string. */
int lp_os_server_console(struct lp_os_login *login, const char *id, char **out,
                         struct lp_error *err);
/* One new line for a message: its fault, if `server` (which may be NULL) has one, and the last
 * lines of its console log. Without secrets. */
char *lp_os_server_explain(struct lp_os_login *login, const char *id, const json_t *server);
