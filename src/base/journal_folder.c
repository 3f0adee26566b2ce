#include "base/journal_folder.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

char *lp_journal_folder(void)
{
    const char *chosen = variable("LONGPOLE_STATE_DIR");
    const char *state = variable("XDG_STATE_HOME");
    const char *home = variable("HOME");
    if (chosen)
        return lp_strdup(chosen);
    if (state)
        return lp_format("%s/longpole", state);
    /* Under `sudo -E` the home is another user's, and folders of root's would be in their way. */
    struct stat status;
    if (home && stat(home, &status) == 0 && status.st_uid == geteuid() && access(home, W_OK) == 0)
        return lp_format("%s/.local/state/longpole", home);
    return lp_format("/var/tmp/longpole-%u", geteuid());
}

int lp_journal_check_private(const struct stat *status, const char *path, struct lp_error *err)
{
    if (status->st_uid != geteuid() || status->st_mode & S_IWOTH)
        return lp_error_set(err, -EPERM,
                            "%s belongs to another user or is open to all, so it cannot be trusted "
                            "with a record of what to remove; set LONGPOLE_STATE_DIR",
                            path);
    return 0;
}

int lp_journal_make_folder(char *path, struct lp_error *err)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700); /* What matters of a failure shows at the last level. */
        *slash = '/';
    }
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || stat(path, &status) < 0)
        return lp_error_errno(err, errno, "make %s for the journal (or set LONGPOLE_STATE_DIR)",
                              path);
    return lp_journal_check_private(&status, path, err);
}

char *lp_journal_run_of(const char *path)
{
    const char *name = basename(path);
    return lp_strndup(name, strcspn(name, "."));
}

static int is_journal(const struct dirent *entry)
{
    const char *dot = strrchr(entry->d_name, '.');
    return dot && strcmp(dot, LP_JOURNAL_SUFFIX) == 0;
}

int lp_journal_list(struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *folder = lp_journal_folder();
    LP_AUTO(lp_freep) struct dirent **names = NULL;
    int count = scandir(folder, &names, is_journal, alphasort);
    if (count < 0 && errno != ENOENT)
        return lp_error_errno(err, errno, "list the journals in %s", folder);
    *out = lp_node_new(LP_NODE_LIST, folder);
    for (int i = 0; i < count; i++) {
        LP_AUTO(lp_freep) char *path = lp_format("%s/%s", folder, names[i]->d_name);
        lp_node_append(*out, lp_node_string(path, folder));
        free(names[i]);
    }
    return 0;
}
