#include "base/temp_folder.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

#define PREFIX "longpole-"

/* mkdtemp() would choose the name and make the folder at once, too late for the journal. */
static char *unused_path(const char *parent)
{
    struct lp_random random = {lp_random_derive(lp_clock_ns(CLOCK_REALTIME), (uint64_t)getpid())};
    for (;;) {
        char *path = lp_format("%s/" PREFIX "%010llx", parent,
                               (unsigned long long)(lp_random_next(&random) >> 24));
        struct stat status;
        if (lstat(path, &status) < 0)
            return path;
        free(path);
    }
}

int lp_temp_folder_make(struct lp_journal *journal, const char *parent, char **out_path,
                        struct lp_error *err)
{
    LP_AUTO(lp_freep) char *absolute = realpath(parent, NULL);
    if (!absolute)
        return lp_error_errno(err, errno, "create a folder in %s", parent);
    LP_AUTO(lp_freep) char *path = unused_path(absolute);
    size_t entry = 0;
    int rc =
        journal ? lp_journal_add(journal, LP_TEMP_FOLDER_KIND, LP_FIELDS("path", path), &entry, err)
                : 0;
    if (rc < 0)
        return rc;
    if (mkdir(path, 0700) < 0) {
        rc = lp_error_errno(err, errno, "create a folder in %s", parent);
        if (journal)
            lp_journal_gone(journal, entry);
        return rc;
    }
    *out_path = LP_TAKE(path);
    return 0;
}

bool lp_temp_folder_exists(const char *path)
{
    const char *name = strrchr(path, '/');
    struct stat status;
    return name && strncmp(name + 1, PREFIX, strlen(PREFIX)) == 0 && lstat(path, &status) == 0 &&
           S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *where)
{
    (void)status;
    (void)kind;
    (void)where;
    remove(path); /* If this fails, so does removing the folder, which is reported. */
    return 0;
}

int lp_temp_folder_remove(const char *path, struct lp_error *err)
{
    if (!lp_temp_folder_exists(path))
        return 0;
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    if (rmdir(path) < 0 && errno != ENOENT)
        return lp_error_errno(err, errno, "remove %s", path);
    return 0;
}
