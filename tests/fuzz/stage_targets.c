/* What staging reads: credentials, a cloud's replies and journals. No cloud is called, and nothing
 * that a journal lists is removed. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/journal.h"
#include "providers/openstack/api.h"
#include "providers/openstack/credentials.h"
#include "providers/openstack/openrc.h"
#include "targets.h"

static struct lp_error err;

static void fuzz_openrc(struct lp_slice bytes)
{
    LP_AUTO(lp_input_done) struct lp_input input = fuzz_input(bytes);
    LP_AUTO(lp_node_freep) struct lp_node *variables = NULL;
    lp_openrc_parse(&input, &variables, &err);
}

/* clouds.yaml, secure.yaml and clouds-public.yaml, with a form feed between them. All three are
 * always there, in a place that is searched before the user's own. */
static void fuzz_clouds_yaml(struct lp_slice bytes)
{
    LP_AUTO(lp_freep) char *folder = lp_format("%s/openstack", fuzz_folder());
    mkdir(folder, 0700);
    LP_AUTO(lp_freep) char *clouds = fuzz_named_file("clouds.yaml", fuzz_cut(&bytes, '\f'));
    LP_AUTO(lp_freep) char *secure = fuzz_named_file("secure.yaml", fuzz_cut(&bytes, '\f'));
    free(fuzz_named_file("openstack/clouds-public.yaml", bytes));
    /* NOLINTBEGIN(concurrency-mt-unsafe): there is one thread. */
    setenv("OS_CLIENT_SECURE_FILE", secure, 1);
    setenv("XDG_CONFIG_HOME", fuzz_folder(), 1);
    /* NOLINTEND(concurrency-mt-unsafe) */
    LP_AUTO(lp_node_freep) struct lp_node *settings = lp_node_new(LP_NODE_MAP, "fuzz");
    LP_AUTO(lp_freep) char *file = NULL;
    lp_clouds_yaml_read("lab", NULL, clouds, settings, &file, &err);
}

static void find_services(const json_t *reply)
{
    LP_AUTO(lp_os_credentials_done)
    struct lp_os_credentials credentials = {.settings = lp_node_new(LP_NODE_MAP, "fuzz")};
    lp_node_put(credentials.settings, "region_name", lp_node_string("one", "fuzz"));
    for (enum lp_os_service service = 0; service < LP_OS_SERVICE_COUNT; service++) {
        LP_AUTO(lp_os_endpoint_done) struct lp_os_endpoint endpoint = {0};
        lp_os_catalog_find(lp_json_at(reply, "token"), &credentials, service, &endpoint, &err);
        free(lp_os_catalog_version(service, reply));
    }
}

/* The body of a reply, under each kind of status. What a cloud says ends up as one line. */
static void fuzz_cloud_reply(struct lp_slice bytes)
{
    static const int statuses[] = {200, 403, 409, 503};
    LP_AUTO(lp_input_done) struct lp_input body = fuzz_input(bytes);
    for (size_t i = 0; i < LP_COUNT(statuses); i++) {
        const struct lp_rest_reply reply = {
            .status = statuses[i], .body = body.data, .size = body.size};
        json_auto_t *value = NULL;
        if (lp_os_reply_read(&reply, &value, &err) == 0)
            find_services(value);
        else
            assert(!strpbrk(err.text, "\r\n\x1b"));
    }
}

static void fuzz_journal(struct lp_slice bytes)
{
    LP_AUTO(lp_freep) char *path = fuzz_named_file("fuzz" LP_JOURNAL_SUFFIX, bytes);
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = NULL;
    if (lp_journal_adopt(path, &journal, &err) < 0)
        return;
    assert(journal->size <= (off_t)bytes.size);
    for (size_t i = 0; i < journal->count; i++)
        assert(journal->entries[i].kind && journal->entries[i].fields->kind == LP_NODE_MAP);
}

const struct fuzz_target fuzz_stage_targets[] = {
    {"openrc", fuzz_openrc},
    {"clouds_yaml", fuzz_clouds_yaml},
    {"cloud_reply", fuzz_cloud_reply},
    {"journal", fuzz_journal},
    {0},
};
