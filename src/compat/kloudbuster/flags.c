#include "compat/kloudbuster/flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/slice.h"
#include "providers/openstack/credentials.h"

const struct lp_flag lp_kloudbuster_flags[] = {
    {"config", 'c', "FILE", .help = "A scale file, laid over KloudBuster's defaults."},
    {"topology", 't', "FILE", .help = "A topology file: the hosts of the servers and the clients."},
    {"tenants-list", 'l', "FILE", .help = "A tenants file: an existing project and its users."},
    {"storage", .help = "Run the storage test, not the HTTP one."},
    {"multicast", .help = "Refused: longpole has no multicast test."},
    {"tested-rc", .value = "FILE", .help = "The openrc file of the cloud that holds the servers."},
    {"rc", .value = "FILE", .help = "The same as --tested-rc."},
    {"testing-rc", .value = "FILE",
     .help = "That of a second cloud, for the clients: north-south."},
    {"tested-passwd", .value = "TEXT", .help = "The password, if the openrc file has none."},
    {"passwd", .value = "TEXT", .help = "The same as --tested-passwd."},
    {"testing-passwd", .value = "TEXT", .help = "The second cloud's."},
    {"no-env", .help = "Ignore the OS_* variables."},
    {"interactive", .help = "Stay staged, and ask for a label before each run; q ends."},
    {"json", .value = "FILE", .help = "Write the result in KloudBuster's format."},
    {"html", .value = "FILE", .help = "Write the report as one HTML page."},
    {"csv", .value = "FILE", .help = "Refused: it is the multicast test's output."},
    {"label", .value = "TEXT", .help = "The report's title."},
    {"headless", .help = "Accepted: no browser is ever opened."},
    {"charts-from-json", .value = "FILE", .help = "Run nothing; draw a result in that format."},
    {"show-config", .help = "Print the default scale file."},
    {"version", .help = "Print the version."},
    {0},
};

const struct lp_flag lp_kloudbuster_extra_flags[] = {
    {"output", 'o', "FILE",
     .help = "Save longpole's own result here, not as longpole-RUN_ID.json."},
    {"provider", .value = "WORD", .help = "netns or local rehearses the test on this machine."},
    {"set", .value = "KEY=VALUE", .help = "Set a key of the plan's fleet, such as fleet.image."},
    {"dry-run", .help = "Print the test as a plan, and what it would create; touch nothing."},
    {0},
};

static bool starts_with(const char *text, const char *start)
{
    return lp_slice_starts(lp_slice_of(text), start);
}

/* KloudBuster's result repeats the files' settings, so nothing else may change the load. */
static int check_set(const struct lp_argument *given, struct lp_error *err)
{
    const char *value = given->value;
    if (strcmp(given->option->name, "set") != 0 || starts_with(value, "storage=") ||
        (starts_with(value, "fleet.") && !starts_with(value, "fleet.agents")))
        return 0;
    return lp_error_invalid(
        err,
        "--set %.*s: here it sets only storage and the fleet's keys; change the "
        "scale file, or give the plan that --dry-run prints to longpole run",
        (int)strcspn(value, "="), value);
}

int lp_kloudbuster_flags_check(const struct lp_arguments *arguments, struct lp_error *err)
{
    if (lp_arguments_has(arguments, "multicast"))
        return lp_error_invalid(err, "--multicast: longpole has no multicast test");
    if (lp_arguments_has(arguments, "csv"))
        return lp_error_invalid(err, "--csv is for the multicast test, which longpole lacks; "
                                     "longpole report --format csv converts any other result");
    if (lp_arguments_has(arguments, "testing-passwd") && !lp_arguments_has(arguments, "testing-rc"))
        return lp_error_invalid(err, "--testing-passwd needs --testing-rc");
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        rc = check_set(&arguments->given[i], err);
    return rc;
}

static const char *either(const struct lp_arguments *arguments, const char *flag, const char *alias)
{
    const char *value = lp_arguments_value(arguments, flag);
    return value ? value : lp_arguments_value(arguments, alias);
}

/* A plan tells an openrc file from a name in clouds.yaml by its slash. */
static char *as_cloud(const char *path)
{
    if (!path)
        return NULL;
    const char *home = getenv("HOME");
    if (home && starts_with(path, "~/"))
        return lp_format("%s%s", home, path + 1);
    return lp_format("%s%s", strchr(path, '/') ? "" : "./", path);
}

static int read_provider(const char *name, uint32_t *out, struct lp_error *err)
{
    for (*out = 0; lp_provider_names[*out]; (*out)++)
        if (strcmp(lp_provider_names[*out], name ? name : "openstack") == 0)
            return 0;
    LP_AUTO(lp_freep) char *names = lp_choices_list(lp_provider_names, ~0U, "", ", ");
    return lp_error_invalid(err, "--provider: \"%s\" is not one of %s", name, names);
}

static void offer_passwords(const struct lp_kloudbuster_venue *venue,
                            const struct lp_arguments *arguments, const struct lp_kb_config *config)
{
    const char *tested = either(arguments, "tested-passwd", "passwd");
    const char *testing = lp_arguments_value(arguments, "testing-passwd");
    if (lp_arguments_has(arguments, "no-env"))
        lp_os_credentials_ignore_environment();
    if (tested)
        lp_os_credentials_offer_password(venue->tested_cloud, tested);
    if (testing)
        lp_os_credentials_offer_password(venue->testing_cloud, testing);
    if (config->tenants) {
        setenv(LP_KB_SERVER_PASSWORD_VARIABLE, config->server.password, true);
        setenv(LP_KB_CLIENT_PASSWORD_VARIABLE, config->client.password, true);
    }
}

int lp_kloudbuster_venue_init(struct lp_kloudbuster_venue *venue,
                              const struct lp_arguments *arguments,
                              const struct lp_kb_config *config, struct lp_error *err)
{
    const char *tested = either(arguments, "tested-rc", "rc");
    venue->tested_cloud = as_cloud(tested ? tested : config->openrc_file);
    venue->testing_cloud = as_cloud(lp_arguments_value(arguments, "testing-rc"));
    venue->venue = (struct lp_kb_venue){.tested_cloud = venue->tested_cloud,
                                        .testing_cloud = venue->testing_cloud,
                                        .label = lp_arguments_value(arguments, "label")};
    int rc = read_provider(lp_arguments_value(arguments, "provider"), &venue->venue.provider, err);
    if (rc == 0 && lp_kb_is_on_openstack(&venue->venue))
        offer_passwords(venue, arguments, config);
    return rc;
}

void lp_kloudbuster_venue_done(struct lp_kloudbuster_venue *venue)
{
    free(venue->tested_cloud);
    free(venue->testing_cloud);
}

char *lp_kloudbuster_hide_passwords(const struct lp_arguments *arguments)
{
    LP_AUTO(lp_freep)
    const char **words = lp_alloc_array(2 * arguments->given_count + 2, sizeof *words);
    int count = 0;
    words[count++] = lp_command_kloudbuster.name;
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct lp_argument *given = &arguments->given[i];
        bool secret = given->value && strstr(given->option->name, "passwd");
        if (secret)
            explicit_bzero((char *)given->value, strlen(given->value));
        words[count++] = given->location;
        if (given->value)
            words[count++] = secret ? "***" : given->value;
    }
    /* Read again, it is quoted and cleared of other secrets as every command's is. */
    LP_AUTO(lp_arguments_done) struct lp_arguments clean;
    lp_arguments_init(&clean, &lp_command_kloudbuster);
    struct lp_error unused;
    lp_arguments_parse(&clean, &lp_command_kloudbuster, count, (char **)words, &unused);
    return LP_TAKE(clean.command_line);
}
