#include "providers/openstack/teardown/cleanup.h"

#include <string.h>

#include "providers/openstack/teardown/teardown.h"

/* With other credentials a sweep could find nothing, and pass for a success. */
static bool sees_the_run(const struct lp_os_cloud *cloud, const struct lp_node *noted)
{
    LP_AUTO(lp_freep) char *address = lp_os_cloud_address(cloud);
    if (strcmp(address, lp_node_text(noted, "address") ?: "") != 0)
        return false;
    return cloud->is_admin ||
           (!lp_node_text(noted, "admin") &&
            strcmp(cloud->project_id, lp_node_text(noted, "project_id") ?: "") == 0);
}

static int try_source(struct lp_os_tracker *ledger, const struct lp_os_source *source, size_t entry,
                      struct lp_error *err)
{
    const struct lp_node *noted = ledger->journal->entries[entry].fields;
    struct lp_os_cloud *cloud = NULL;
    int rc = lp_os_tracker_open(ledger, source, &cloud, err);
    if (rc < 0)
        return rc;
    cloud->journal_entry = entry;
    if (sees_the_run(cloud, noted))
        return 0;
    lp_os_cloud_close(ledger->clouds[--ledger->cloud_count]);
    return lp_error_invalid(err,
                            "the run was made at %s as %s%s, and these credentials are not; give "
                            "the right ones with --cloud",
                            lp_node_text(noted, "address") ?: "another cloud",
                            lp_node_text(noted, "admin") ? "an admin" : "a member of project ",
                            lp_node_text(noted, "admin") ? "" : lp_node_text(noted, "project_id") ?: "");
}

/* With the command line's credentials where they fit, else with the run's own. */
static int reopen(struct lp_os_tracker *ledger, const char *given, size_t entry,
                  struct lp_error *err)
{
    const struct lp_node *noted = ledger->journal->entries[entry].fields;
    if (given && try_source(ledger, &(struct lp_os_source){.cloud = given}, entry, err) == 0)
        return 0;
    struct lp_os_source source = {
        .cloud = lp_node_text(noted, "cloud"),
        .file = lp_node_text(noted, "file"),
        .project = lp_node_text(noted, "project"),
        .username = lp_node_text(noted, "username"),
        .password_variable = lp_node_text(noted, "password_variable"),
    };
    struct lp_error unsaid;
    return try_source(ledger, &source, entry, given ? &unsaid : err);
}

/* Goes on past a cloud that cannot be reached, and gives the last such failure. */
static int reopen_all(struct lp_os_tracker *ledger, const char *given, struct lp_error *err)
{
    int result = 0;
    for (size_t i = 0; i < ledger->journal->count; i++) {
        const struct lp_journal_entry *entry = &ledger->journal->entries[i];
        const char *id = lp_node_text(entry->fields, "id");
        struct lp_error reason;
        int rc = strcmp(entry->kind, "cloud") == 0 ? reopen(ledger, given, i, &reason) : 0;
        if (rc < 0) {
            result = rc;
            *err = reason;
        }
        if (id && !entry->gone)
            lp_json_put(ledger->entries, id, lp_json_integer(i));
    }
    return result;
}

static void tell(void *context, const char *kind, const char *name)
{
    struct lp_cleanup *cleanup = context;
    cleanup->found(cleanup, kind, name);
}

int lp_os_clean_up(struct lp_cleanup *cleanup, struct lp_journal *journal, struct lp_error *err)
{
    LP_AUTO(lp_os_tracker_done) struct lp_os_tracker ledger;
    lp_os_tracker_init(&ledger, cleanup->run_id);
    ledger.journal = journal;
    struct lp_os_cloud *cloud = NULL;
    int opened = journal
                     ? reopen_all(&ledger, cleanup->cloud, err)
                     : lp_os_tracker_open(&ledger, &(struct lp_os_source){.cloud = cleanup->cloud},
                                          &cloud, err);
    struct lp_os_teardown how = {.concurrency = LP_OS_TEARDOWN_CONCURRENCY,
                                 .dry_run = cleanup->dry_run,
                                 .removed = tell,
                                 .context = cleanup};
    struct lp_error later;
    int rc = ledger.cloud_count ? lp_os_tear_down(&ledger, &how, opened < 0 ? &later : err) : 0;
    return opened < 0 ? opened : rc;
}
