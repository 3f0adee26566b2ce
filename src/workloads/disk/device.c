#include "workloads/disk/device.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "text/input.h"

#define MOUNTS_BYTES_MAX ((size_t)16 << 20)

enum {
    SECTOR_BYTES = 512,
    /* Columns of a device's `stat`, from 0. */
    SECTORS_READ = 2,
    SECTORS_WRITTEN = 6,
};

/* The device's folder in sysfs, which does not exist for tmpfs, NFS or Btrfs. */
static char *folder_of(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    dev_t id = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    return lp_format("/sys/dev/block/%u:%u", major(id), minor(id));
}

/* The file's first line without its padding; NULL if there is none. A partition has the
 * attributes of the disk in the folder above it. */
static char *attribute(const char *folder, const char *name)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    LP_AUTO(lp_freep) char *own = lp_format("%s/%s", folder, name);
    LP_AUTO(lp_freep) char *disks = lp_format("%s/../%s", folder, name);
    struct lp_error unused;
    if (lp_input_read_bytes(own, 4096, &input, &unused) < 0 &&
        lp_input_read_bytes(disks, 4096, &input, &unused) < 0)
        return NULL;
    const char *text = input.data + strspn(input.data, " ");
    size_t length = strcspn(text, "\n");
    while (length > 0 && text[length - 1] == ' ')
        length--;
    return length ? lp_strndup(text, length) : NULL;
}

/* A line of mountinfo starts with the mount's number, and has its type and source after " - ". */
static void find_mount(int fd, struct lp_row_storage *identity)
{
    struct statx status;
    LP_AUTO(lp_input_done) struct lp_input mounts = {0};
    struct lp_error unused;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_TYPE | STATX_MNT_ID, &status) < 0 ||
        !(status.stx_mask & STATX_MNT_ID) || S_ISBLK(status.stx_mode) ||
        lp_input_read_bytes("/proc/self/mountinfo", MOUNTS_BYTES_MAX, &mounts, &unused) < 0)
        return;
    for (char *rest = mounts.data, *line; (line = strsep(&rest, "\n"));) {
        char *fields = strstr(line, " - ");
        if (!fields || strtoull(line, NULL, 10) != status.stx_mnt_id)
            continue;
        fields += strlen(" - ");
        identity->file_system = lp_strdup(strsep(&fields, " "));
        if (!identity->device && fields && strncmp(fields, "/dev/", strlen("/dev/")) == 0)
            identity->device = lp_strdup(strsep(&fields, " ") + strlen("/dev/"));
        return;
    }
}

struct lp_row_storage lp_device_identify(int fd)
{
    struct lp_row_storage identity = {0};
    LP_AUTO(lp_freep) char *link = folder_of(fd);
    LP_AUTO(lp_freep) char *folder = realpath(link, NULL);
    if (folder)
        identity.device = lp_strdup(strrchr(folder, '/') + 1);
    find_mount(fd, &identity);
    if (identity.device) {
        LP_AUTO(lp_freep) char *named = lp_format("/sys/class/block/%s", identity.device);
        identity.model = attribute(named, "device/model");
    }
    return identity;
}

void lp_device_identity_done(struct lp_row_storage *identity)
{
    free(identity->device);
    free(identity->model);
    free(identity->file_system);
}

static void copy_once(char **to, const char *text)
{
    if (text && !*to)
        *to = lp_strdup(text);
}

void lp_device_note(struct lp_row *row, const struct lp_row_storage *identity)
{
    copy_once(&row->storage.device, identity->device);
    copy_once(&row->storage.model, identity->model);
    copy_once(&row->storage.file_system, identity->file_system);
}

bool lp_device_bytes_moved(int fd, uint64_t *out)
{
    LP_AUTO(lp_freep) char *folder = folder_of(fd);
    LP_AUTO(lp_freep) char *is_counting = attribute(folder, "queue/iostats");
    LP_AUTO(lp_freep) char *counts = attribute(folder, "stat");
    if (!counts || !is_counting || strcmp(is_counting, "0") == 0)
        return false;
    *out = 0;
    char *rest = counts;
    for (int column = 0; column <= SECTORS_WRITTEN; column++) {
        uint64_t count = strtoull(rest, &rest, 10);
        *out += column == SECTORS_READ || column == SECTORS_WRITTEN ? count * SECTOR_BYTES : 0;
    }
    return true;
}
