#include "text/input_file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/units.h"
#include "text/input.h"

static struct opened {
    dev_t device;
    ino_t inode;
} * files_opened;
static size_t files_opened_count;

const char *lp_input_file_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

int lp_input_file_open(const char *path, struct lp_error *err)
{
    const char *name = lp_input_file_name(path);
    LP_AUTO(lp_closep) int fd = name == path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return lp_error_errno(err, errno, "open %s", name);
    if (S_ISDIR(status.st_mode))
        return lp_error_errno(err, EISDIR, "read %s", name);
    if (S_ISREG(status.st_mode))
        *LP_APPEND(files_opened, files_opened_count) =
            (struct opened){status.st_dev, status.st_ino};
    return lp_take_fd(&fd);
}

int lp_input_file_too_large(const char *name, size_t limit_bytes, struct lp_error *err)
{
    return lp_error_invalid(err, "%s: larger than the limit for such a file, %s", name,
                            lp_units_round((double)limit_bytes, LP_UNIT_BYTES).text);
}

bool lp_input_was_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    for (size_t i = 0; i < files_opened_count; i++)
        if (files_opened[i].device == status.st_dev && files_opened[i].inode == status.st_ino)
            return true;
    return false;
}
