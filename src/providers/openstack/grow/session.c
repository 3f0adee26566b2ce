#include "providers/openstack/operations.h"

#include <string.h>

#include "base/suggest.h"
#include "plan/fleet.h"
#include "providers/openstack/grow/session.h"
#include "providers/openstack/teardown/teardown.h"

static const struct lp_os_operation *find(const char *name)
{
    for (const struct lp_os_operation *row = lp_os_operations; row->name; row++)
        if (strcmp(row->name, name) == 0)
            return row;
    return NULL;
}

static int check_arguments(const struct lp_os_operation *row, const struct lp_node *name,
                           const struct lp_node *arguments, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *all = lp_format("%s%s", row->required, row->optional + 1);
    for (size_t i = 0; arguments && i < arguments->count; i++) {
        const struct lp_node *item = arguments->items[i];
        LP_AUTO(lp_freep) char *spaced = lp_format(" %s ", item->key);
        if (!strstr(all, spaced))
            return lp_node_invalid(item, err, "%s has no argument \"%s\"; it takes:%.*s", row->name,
                                   item->key, all[1] ? (int)strlen(all) - 1 : 5,
                                   all[1] ? all : " none");
        if (!item->text)
            return lp_node_invalid(item, err, "%s: expected a single value", item->key);
    }
    LP_AUTO(lp_freep) char *required = lp_strdup(row->required);
    char *rest = NULL;
    for (char *key = strtok_r(required, " ", &rest); key; key = strtok_r(NULL, " ", &rest))
        if (!lp_node_get(arguments, key))
            return lp_node_invalid(name, err, "%s needs the argument \"%s\"", row->name, key);
    return 0;
}

int lp_openstack_operation_check(const struct lp_node *name, const struct lp_node *arguments,
                                 struct lp_error *err)
{
    if (!name->text)
        return lp_node_invalid(name, err, "expected an operation's name, such as router_create");
    const struct lp_os_operation *row = find(name->text);
    if (!row) {
        struct lp_suggestion suggestion = {.typed = name->text};
        for (row = lp_os_operations; row->name; row++)
            lp_suggest_offer(&suggestion, row->name);
        return lp_node_invalid(name, err, "unknown operation \"%s\"; the nearest is \"%s\"",
                               name->text, suggestion.nearest);
    }
    if (arguments && arguments->kind != LP_NODE_MAP && arguments->kind != LP_NODE_NULL)
        return lp_node_invalid(arguments, err, "expected a map of arguments");
    return check_arguments(row, name, arguments, err);
}

static void session_free(struct lp_openstack_session *session)
{
    for (size_t i = 0; i < session->member_count; i++) {
        free(session->members[i].project_id);
        free(session->members[i].user_id);
        lp_os_login_free(session->members[i].login);
    }
    free(session->members);
    json_decref(session->made);
    json_decref(session->looked_up);
    lp_journal_free(session->ledger.journal);
    lp_os_tracker_done(&session->ledger);
    free(session->run_id);
    free(session);
}

int lp_openstack_session_open(const char *cloud, const char *run_id,
                              struct lp_openstack_session **out, struct lp_error *err)
{
    struct lp_openstack_session *session = lp_alloc(sizeof(*session));
    session->run_id = lp_strdup(run_id);
    session->made = json_object();
    session->looked_up = json_object();
    struct lp_os_tracker *ledger = &session->ledger;
    lp_os_tracker_init(ledger, session->run_id);
    struct lp_os_source source = {.cloud = cloud};
    int rc = lp_os_tracker_open(ledger, &source, &session->cloud, err);
    if (rc == 0)
        rc = lp_journal_create(run_id, "openstack", &ledger->journal, err);
    if (rc == 0)
        rc = lp_os_tracker_note_cloud(ledger, session->cloud, &source, err);
    if (rc < 0) {
        session_free(session);
        return rc;
    }
    *out = session;
    return 0;
}

int lp_openstack_session_run(struct lp_openstack_session *session, const char *name,
                             const struct lp_node *arguments, bool undoing,
                             struct lp_openstack_outcome *out, struct lp_error *err)
{
    const struct lp_os_operation *row = find(name);
    /* The journal's length makes each name new. */
    LP_AUTO(lp_freep)
    char *subject =
        lp_format("%s-%zu", lp_os_kinds[row->kind].name, session->ledger.journal->count);
    struct lp_os_request request = {
        .session = session,
        .operation = row,
        .arguments = arguments,
        .work = {.ledger = &session->ledger, .subject = subject},
    };
    session->ledger.patience.steadfast = undoing;
    int rc = lp_retry_check(&session->ledger.patience, err);
    if (rc == 0)
        rc = row->run(&request, err);
    *out = (struct lp_openstack_outcome){.id = request.id,
                                         .call_ns = request.work.call_ns,
                                         .waited = request.work.wait_ns > 0,
                                         .wait_ns = request.work.wait_ns};
    return rc;
}

int lp_openstack_session_close(struct lp_openstack_session *session, struct lp_progress *progress,
                               struct lp_error *err)
{
    if (!session)
        return 0;
    struct lp_os_teardown how = {.concurrency = LP_OS_TEARDOWN_CONCURRENCY, .progress = progress};
    int rc = lp_os_tear_down(&session->ledger, &how, err);
    if (rc == 0)
        lp_journal_delete(session->ledger.journal);
    else
        lp_error_prefix(err, "some of what was made remains (longpole cleanup %s removes it)",
                        session->run_id);
    session_free(session);
    return rc;
}
