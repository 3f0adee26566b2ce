#include "targets.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const struct fuzz_target *fuzz_target_at(size_t index)
{
    const struct fuzz_target *tables[] = {
        fuzz_syntax_targets, fuzz_wire_targets, fuzz_format_targets, fuzz_stage_targets,
        fuzz_replay_targets, fuzz_web_targets,  fuzz_http2_targets,  fuzz_disk_targets};
    for (size_t i = 0; i < LP_COUNT(tables); i++)
        for (const struct fuzz_target *target = tables[i]; target->name; target++)
            if (index-- == 0)
                return target;
    return NULL;
}

struct lp_input fuzz_input(struct lp_slice bytes)
{
    return (struct lp_input){"fuzz", memcpy(lp_alloc(bytes.size + 1), bytes.data, bytes.size),
                             bytes.size};
}

char *fuzz_text(struct lp_slice bytes)
{
    return lp_strndup(bytes.data, bytes.size);
}

bool fuzz_decode(struct lp_slice bytes, struct lp_input *out)
{
    struct lp_error err;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    return lp_stream_open_memory("fuzz", bytes, &stream, &err) == 0 &&
           lp_stream_read_rest(stream, 1 << 20, out, &err) == 0;
}

struct lp_slice fuzz_cut(struct lp_slice *rest, char mark)
{
    const char *at = memchr(rest->data, mark, rest->size);
    struct lp_slice piece = {rest->data, at ? (size_t)(at - rest->data) : rest->size};
    *rest = lp_slice_after(*rest, piece.size + (at != NULL));
    return piece;
}

static void fill(int fd, struct lp_slice bytes)
{
    bool written = pwrite(fd, bytes.data, bytes.size, 0) == (ssize_t)bytes.size &&
                   ftruncate(fd, (off_t)bytes.size) == 0;
    assert(written);
}

const char *fuzz_file(struct lp_slice bytes)
{
    static int fd = -1;
    static char path[32];
    if (fd < 0) {
        fd = memfd_create("fuzz", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    fill(fd, bytes);
    return path;
}

static char *folder;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status;
    (void)type;
    (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
    if (!folder) {
        folder = lp_format("%s/longpole-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        bool made = mkdtemp(folder) && atexit(remove_folder) == 0;
        assert(made);
    }
    return folder;
}

char *fuzz_named_file(const char *name, struct lp_slice bytes)
{
    char *path = lp_format("%s/%s", fuzz_folder(), name);
    LP_AUTO(lp_closep) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    fill(fd, bytes);
    return path;
}

size_t fuzz_position(struct lp_slice bytes)
{
    size_t sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum = 31 * sum + (unsigned char)bytes.data[i];
    return sum % (bytes.size + 1);
}
