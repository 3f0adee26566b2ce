/* A provider's journal is `RUN_ID.journal`, and a disk job's is `RUN_ID.XXXX.journal`. Each line
 * is a JSON object, with these fields:
 *
 * - The first: `format` (`longpole-journal`), `version` (1), `run_id`, `owner` (a provider, or
 *   `disk`), `start_time`.
 * - A thing about to be made: `entry` (from 0), `kind`, `fields` (a map of text). The line is
 *   flushed first, so a torn last line can be ignored.
 * - More about that thing: `entry`, `fields`.
 * - Its removal: `entry`, `gone`.
 *
 * These rules keep cleanup from removing the wrong thing:
 *
 * - A run holds a lock on its journal until it dies.
 * - A process is identified by the boot id, its pid and its start time, and does not run its
 *   program until those are on disk.
 * - A folder is removed only if it is named `longpole-*` and you own it. Links and mounts in it
 *   are not followed.
 * - A journal that belongs to another user, or that anyone may write, is refused. */
#include "base/journal.h"

#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/random.h"

#define FORMAT "longpole-journal"
#define JOURNAL_MIB_MAX 256 /* About a million entries. */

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

/* A journal says what to kill and delete, so nobody else may have been able to write it. */
static int check_private(const struct stat *status, const char *path, struct lp_error *err)
{
    if (status->st_uid != geteuid() || status->st_mode & S_IWOTH)
        return lp_error_set(err, -EPERM,
                            "%s belongs to another user or is open to all, so it cannot be trusted "
                            "with a record of what to remove; set LONGPOLE_STATE_DIR",
                            path);
    return 0;
}

/* Makes its parents too. `path` is changed, and then restored. */
static int make_folder(char *path, struct lp_error *err)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700); /* A failure that matters recurs at the last level. */
        *slash = '/';
    }
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || stat(path, &status) < 0)
        return lp_error_errno(err, errno, "make %s for the journal (or set LONGPOLE_STATE_DIR)",
                              path);
    return check_private(&status, path, err);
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

/* Takes the object. The line overwrites a partly written last line. */
static int write_line(struct lp_journal *journal, json_t *object, bool flush, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = json_dumps(object, JSON_COMPACT);
    json_decref(object);
    if (!text)
        return lp_error_invalid(err, "%s: an entry is not UTF-8", journal->path);
    LP_AUTO(lp_freep) char *line = lp_format("%s\n", text);
    size_t size = strlen(line);
    errno = ENOSPC; /* A short write sets none. */
    if (ftruncate(journal->fd, journal->size) < 0 ||
        pwrite(journal->fd, line, size, journal->size) != (ssize_t)size ||
        (flush && fdatasync(journal->fd) < 0))
        return lp_error_errno(err, errno, "write the journal %s", journal->path);
    journal->size += (off_t)size;
    return 0;
}

/* The file gets its name only once it is locked and has a header, so cleanup never sees less.
 * Until then it has none, where the file system allows, so that a kill leaves no draft either. */
static int start_file(struct lp_journal *journal, const char *folder, struct lp_error *err)
{
    bool has_proc = access("/proc/self/fd", X_OK) == 0;
    journal->fd = has_proc ? open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
    bool unnamed = journal->fd >= 0;
    LP_AUTO(lp_freep)
    char *draft = unnamed ? lp_format("/proc/self/fd/%d", journal->fd)
                          : lp_format("%s.XXXXXX", journal->path);
    if (!unnamed)
        journal->fd = mkostemp(draft, O_CLOEXEC);
    if (journal->fd < 0)
        return lp_error_errno(err, errno, "start a journal in %s", folder);
    int rc = flock(journal->fd, LOCK_EX) < 0 ? lp_error_errno(err, errno, "lock %s", draft) : 0;
    if (rc == 0)
        rc = write_line(journal,
                        json_pack("{ss si ss ss ss}", "format", FORMAT, "version",
                                  LP_JOURNAL_VERSION, "run_id", journal->run_id, "owner",
                                  journal->owner, "start_time", journal->start_time),
                        true, err);
    if (rc == 0 && linkat(AT_FDCWD, draft, AT_FDCWD, journal->path, AT_SYMLINK_FOLLOW) < 0)
        rc = lp_error_errno(err, errno, "start the journal %s", journal->path);
    if (!unnamed)
        unlink(draft);
    lp_atomic_file_flush_folder(folder);
    return rc;
}

static char this_run[80];

void lp_journal_set_run(const char *run_id)
{
    snprintf(this_run, sizeof this_run, "%s", run_id);
}

static void name_journal(struct lp_journal *journal, const char *folder, const char *run_id)
{
    if (run_id) {
        journal->run_id = lp_strdup(run_id);
        journal->path = lp_format("%s/%s" LP_JOURNAL_SUFFIX, folder, run_id);
        return;
    }
    unsigned long long tail = lp_random_derive(lp_clock_ns(CLOCK_REALTIME), (uint64_t)getpid());
    const char *known = getenv(LP_JOURNAL_RUN_VARIABLE);
    if (!known || !*known || strpbrk(known, "./"))
        known = this_run;
    journal->run_id = *known ? lp_strdup(known) : lp_format("%s-%d", journal->owner, getpid());
    journal->path =
        lp_format("%s/%s.%010llx" LP_JOURNAL_SUFFIX, folder, journal->run_id, tail >> 24);
}

int lp_journal_create(const char *run_id, const char *owner, struct lp_journal **out,
                      struct lp_error *err)
{
    LP_AUTO(lp_freep) char *folder = lp_journal_folder();
    int rc = make_folder(folder, err);
    if (rc < 0)
        return rc;
    char now[32];
    struct tm parts;
    strftime(now, sizeof(now), "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &parts));
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = lp_alloc(sizeof(*journal));
    journal->owner = lp_strdup(owner);
    name_journal(journal, folder, run_id);
    journal->start_time = lp_strdup(now);
    rc = start_file(journal, folder, err);
    if (rc == 0)
        *out = LP_TAKE(journal);
    return rc;
}

void lp_journal_free(struct lp_journal *journal)
{
    if (!journal)
        return;
    lp_closep(&journal->fd);
    for (size_t i = 0; i < journal->count; i++) {
        free(journal->entries[i].kind);
        lp_node_free(journal->entries[i].fields);
    }
    free(journal->entries);
    free(journal->path);
    free(journal->run_id);
    free(journal->owner);
    free(journal->start_time);
    free(journal);
}

void lp_journal_freep(struct lp_journal **journal)
{
    lp_journal_free(*journal);
}

void lp_journal_delete(const struct lp_journal *journal)
{
    unlink(journal->path);
}

/* Brings the entries up to date with a line, written or read. False if it makes no sense. */
static bool apply(struct lp_journal *journal, json_t *line)
{
    json_int_t index = -1;
    const char *kind = NULL;
    json_t *fields = NULL;
    int gone = 0;
    if (json_unpack(line, "{sI s?s s?o s?b}", "entry", &index, "kind", &kind, "fields", &fields,
                    "gone", &gone) < 0)
        return false;
    if (kind ? (size_t)index != journal->count : (size_t)index >= journal->count)
        return false;
    if (kind)
        *LP_APPEND(journal->entries, journal->count) = (struct lp_journal_entry){
            .kind = lp_strdup(kind), .fields = lp_node_new(LP_NODE_MAP, journal->path)};
    struct lp_journal_entry *entry = &journal->entries[index];
    entry->gone |= gone != 0;
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (!value)
            return false;
        lp_node_put(entry->fields, json_object_iter_key(at), lp_node_string(value, journal->path));
    }
    return !fields || json_is_object(fields);
}

/* Takes the line. */
static int record(struct lp_journal *journal, json_t *line, const char *const *fields, bool flush,
                  struct lp_error *err)
{
    json_t *map = json_object();
    json_object_set_new(line, "fields", map);
    int rc = 0;
    for (; rc == 0 && fields && fields[0]; fields += 2)
        if (fields[1] && json_object_set_new(map, fields[0], json_string(fields[1])) < 0)
            rc = lp_error_invalid(err, "the journal cannot hold a %s that is not UTF-8", fields[0]);
    if (rc == 0)
        rc = write_line(journal, json_incref(line), flush, err);
    if (rc == 0)
        apply(journal, line);
    json_decref(line);
    return rc;
}

static int add(struct lp_journal *journal, const char *kind, const char *const *fields, bool flush,
               size_t *out_index, struct lp_error *err)
{
    size_t index = journal->count;
    int rc = record(journal, json_pack("{sI ss}", "entry", (json_int_t)index, "kind", kind), fields,
                    flush, err);
    if (rc == 0 && out_index)
        *out_index = index;
    return rc;
}

int lp_journal_add(struct lp_journal *journal, const char *kind, const char *const *fields,
                   size_t *out_index, struct lp_error *err)
{
    return add(journal, kind, fields, true, out_index, err);
}

int lp_journal_add_unflushed(struct lp_journal *journal, const char *kind,
                             const char *const *fields, size_t *out_index, struct lp_error *err)
{
    return add(journal, kind, fields, false, out_index, err);
}

int lp_journal_amend(struct lp_journal *journal, size_t index, const char *const *fields,
                     struct lp_error *err)
{
    return record(journal, json_pack("{sI}", "entry", (json_int_t)index), fields, false, err);
}

void lp_journal_gone(struct lp_journal *journal, size_t index)
{
    struct lp_error ignored; /* If this fails, cleanup only tries the removal again. */
    write_line(journal, json_pack("{sI sb}", "entry", (json_int_t)index, "gone", 1), false,
               &ignored);
    journal->entries[index].gone = true;
}

static int read_header(struct lp_journal *journal, json_t *line, struct lp_error *err)
{
    const char *format = NULL;
    json_int_t version = 0;
    if (json_unpack(line, "{ss sI}", "format", &format, "version", &version) < 0 ||
        strcmp(format, FORMAT) != 0 || version < 1)
        return lp_error_invalid(err, "this is not a journal of longpole's");
    if (version > LP_JOURNAL_VERSION)
        return lp_error_invalid(err, "the journal's version is %lld; use a newer longpole",
                                version);
    journal->run_id = lp_strdup(json_string_value(json_object_get(line, "run_id")));
    journal->owner = lp_strdup(json_string_value(json_object_get(line, "owner")));
    journal->start_time = lp_strdup(json_string_value(json_object_get(line, "start_time")));
    if (!journal->run_id || !journal->owner || !journal->start_time)
        return lp_error_invalid(err, "the journal's first line needs run_id, owner and start_time");
    return 0;
}

static int read_line(struct lp_journal *journal, const char *text, size_t size, bool last,
                     struct lp_error *err)
{
    json_t *line = text[size - 1] == '\n' ? json_loadb(text, size, 0, NULL) : NULL;
    int rc = 0;
    if (!journal->run_id)
        rc = read_header(journal, line, err);
    else if ((line || !last) && !apply(journal, line))
        rc = lp_error_invalid(err, "the journal is damaged here");
    if (line)
        journal->size += (off_t)size;
    json_decref(line);
    return rc;
}

static int read_lines(struct lp_journal *journal, FILE *file, off_t file_size, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *text = NULL;
    size_t room = 0;
    ssize_t size = 0;
    for (size_t number = 1; (size = getline(&text, &room, file)) > 0; number++) {
        int rc = read_line(journal, text, (size_t)size, journal->size + size == file_size, err);
        if (rc < 0)
            return lp_error_wrap(err, rc, "%s:%zu", journal->path, number);
    }
    if (ferror(file))
        return lp_error_errno(err, errno, "read %s", journal->path);
    if (!journal->run_id)
        return lp_error_invalid(err, "%s:1: the journal is empty", journal->path);
    return 0;
}

int lp_journal_adopt(const char *path, struct lp_journal **out, struct lp_error *err)
{
    LP_AUTO(lp_journal_freep) struct lp_journal *journal = lp_alloc(sizeof(*journal));
    journal->path = lp_strdup(path);
    journal->fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (journal->fd < 0)
        return lp_error_errno(err, errno, "open %s", path);
    if (flock(journal->fd, LOCK_EX | LOCK_NB) < 0)
        return lp_error_errno(err, errno == EWOULDBLOCK ? EBUSY : errno, "lock %s", path);
    struct stat status;
    if (fstat(journal->fd, &status) < 0 || status.st_nlink == 0)
        return lp_error_errno(err, ENOENT, "open %s", path); /* Its run ended just now. */
    int rc = check_private(&status, path, err);
    if (rc < 0)
        return rc;
    if (status.st_size > (off_t)JOURNAL_MIB_MAX << 20)
        return lp_error_invalid(err, "%s: larger than the limit, %d MiB", path, JOURNAL_MIB_MAX);
    FILE *file = fopen(path, "re");
    if (!file)
        return lp_error_errno(err, errno, "read %s", path);
    rc = read_lines(journal, file, status.st_size, err);
    fclose(file);
    if (rc == 0)
        *out = LP_TAKE(journal);
    return rc;
}
