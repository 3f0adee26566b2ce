#include "web/ui/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/slice.h"
#include "result/origin.h"

#define KEPT 100
#define LOG_BYTES (64 << 10)
#define STATUS_FD 3
#define LIVE_LINE "watch it at "
#define LIVE_START LIVE_LINE "http://127.0.0.1:"
#define STAGED_LINE "The fleet is staged."
#define TEARDOWN_LINE "Tearing the fleet down."

/* The parent that outlives the UI, to write down the exit status. The words are only arguments.
 * Without the subshell, dash would move its own descriptor aside meanwhile. */
#define SUPERVISOR "trap : INT TERM HUP; (exec \"$@\" 3>&-); echo $? >&3"

static const char *const endings[] = {"json", "log", "status"};

static char *path_of(const char *id, const char *ending)
{
    return lp_format(LP_UI_STATE_FOLDER "/%s.%s", id, ending);
}

static const char *id_of(const json_t *process)
{
    return lp_json_text_at(process, "id");
}

/* Records name processes to signal and ports to connect to, so nobody else may write them. */
static bool is_state_private(void)
{
    struct stat status;
    return lstat(LP_UI_STATE_FOLDER, &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/* A new string of the first or the last whole lines of one of its files. */
static char *read_lines(const char *id, const char *ending, bool wants_last)
{
    LP_AUTO(lp_freep) char *path = path_of(id, ending);
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    off_t start = wants_last ? LP_MAX(size - LOG_BYTES, 0) : 0;
    size_t wanted = (size_t)LP_MAX(LP_MIN(size, LOG_BYTES), 0);
    LP_AUTO(lp_freep) char *text = lp_alloc(wanted + 1);
    if (wanted == 0 || pread(fd, text, wanted, start) < 0)
        return lp_strdup("");
    const char *first = start > 0 ? strchrnul(text, '\n') : text;
    const char *last = strrchr(first, '\n');
    return lp_strndup(first, last ? (size_t)(last + 1 - first) : 0);
}

/* What follows `start` in the first line that begins so, or NULL. */
static const char *find_line(const char *text, const char *start)
{
    for (; *text; text = strchr(text, '\n') + 1)
        if (strncmp(text, start, strlen(start)) == 0)
            return text + strlen(start);
    return NULL;
}

static bool holds_file(pid_t pid, int fd, const char *id, const char *ending)
{
    LP_AUTO(lp_freep) char *path = path_of(id, ending);
    LP_AUTO(lp_freep) char *link = lp_format("/proc/%d/fd/%d", (int)pid, fd);
    struct stat ours;
    struct stat held;
    return lstat(path, &ours) == 0 && stat(link, &held) == 0 && ours.st_dev == held.st_dev &&
           ours.st_ino == held.st_ino;
}

/* A pid may have been given to another process since, but not with these files open. If only the
 * supervisor was killed, the command is still in its group. */
static bool is_alive(const json_t *process)
{
    const pid_t leader = (pid_t)json_integer_value(json_object_get(process, "pid"));
    if (leader <= 1 || kill(-leader, 0) < 0)
        return false;
    if (holds_file(leader, STATUS_FD, id_of(process), "status"))
        return true;
    bool is_found = false;
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && !is_found && (entry = readdir(all));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        is_found = pid > 0 && getpgid(pid) == leader &&
                   holds_file(pid, STDERR_FILENO, id_of(process), "log");
    }
    if (all)
        closedir(all);
    return is_found;
}

/* By what `longpole stage` has printed. */
static const char *fleet_state(const char *id, const char *head)
{
    LP_AUTO(lp_freep) char *tail = read_lines(id, "log", true);
    if (find_line(tail, TEARDOWN_LINE))
        return "tearing_down";
    return find_line(head, STAGED_LINE) || find_line(tail, STAGED_LINE) ? "staged" : "staging";
}

static json_t *read_process(const char *id)
{
    LP_AUTO(lp_freep) char *text = read_lines(id, "json", false);
    json_auto_t *process = json_loads(text, 0, NULL);
    if (!lp_json_has_text(process, "id", id) || !lp_json_text_at(process, "command"))
        return NULL;
    bool was_alive = is_alive(process); /* First, since it writes its status and then ends. */
    LP_AUTO(lp_freep) char *status = read_lines(id, "status", false);
    lp_json_put(process, "state", json_string(*status ? "ended" : was_alive ? "running" : "lost"));
    lp_json_put(process, "exit_status",
                *status ? json_integer(strtol(status, NULL, 10)) : json_null());
    LP_AUTO(lp_freep)
    char *head = lp_ui_process_is_running(process) ? read_lines(id, "log", false) : lp_strdup("");
    lp_json_put(process, "live", json_boolean(find_line(head, LIVE_START)));
    if (lp_json_has_text(process, "command", "stage") && lp_ui_process_is_running(process))
        lp_json_put(process, "fleet_state", json_string(fleet_state(id, head)));
    return LP_TAKE(process);
}

json_t *lp_ui_process_find(const char *id)
{
    return !id[strspn(id, "0123456789-")] && is_state_private() ? read_process(id) : NULL;
}

bool lp_ui_process_is_running(const json_t *process)
{
    return lp_json_has_text(process, "state", "running");
}

static int is_record(const struct dirent *entry)
{
    return strcmp(strchrnul(entry->d_name, '.'), ".json") == 0;
}

json_t *lp_ui_processes_list(void)
{
    json_t *list = json_array();
    struct dirent **entries = NULL;
    int count =
        is_state_private() ? scandir(LP_UI_STATE_FOLDER, &entries, is_record, versionsort) : 0;
    while (count-- > 0) {
        *strchr(entries[count]->d_name, '.') = '\0';
        json_t *process = read_process(entries[count]->d_name);
        if (process)
            json_array_append_new(list, process);
        free(entries[count]);
    }
    free(entries);
    return list;
}

int lp_ui_processes_lock(struct lp_error *err)
{
    if (mkdir(LP_UI_STATE_FOLDER, S_IRWXU) < 0 && errno != EEXIST)
        return lp_error_errno(err, errno, "make " LP_UI_STATE_FOLDER);
    if (!is_state_private())
        return lp_error_set(err, -EACCES,
                            LP_UI_STATE_FOLDER " must be a folder that only this user can open");
    LP_AUTO(lp_closep) int fd = open(LP_UI_STATE_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX) < 0)
        return lp_error_errno(err, errno, "lock " LP_UI_STATE_FOLDER);
    return lp_take_fd(&fd);
}

char *lp_ui_process_new_id(void)
{
    char now[32];
    struct tm utc;
    strftime(now, sizeof now, "%Y%m%d-%H%M%S", gmtime_r(&(time_t){time(NULL)}, &utc));
    for (unsigned number = 1;; number++) {
        LP_AUTO(lp_freep) char *id = lp_format("%s-%u", now, number);
        LP_AUTO(lp_freep) char *path = path_of(id, "log");
        if (access(path, F_OK) < 0)
            return LP_TAKE(id);
    }
}

static void forget_old_processes(void)
{
    json_auto_t *list = lp_ui_processes_list();
    for (size_t i = KEPT; i < json_array_size(list); i++) {
        const json_t *process = json_array_get(list, i);
        for (size_t j = 0; j < LP_COUNT(endings) && !lp_ui_process_is_running(process); j++) {
            LP_AUTO(lp_freep) char *path = path_of(id_of(process), endings[j]);
            unlink(path);
        }
    }
}

static void *reap(void *pid)
{
    waitpid((pid_t)(intptr_t)pid, NULL, 0);
    return NULL;
}

static int spawn(const char *const *argv, const char *id, pid_t *out_pid)
{
    size_t count = 0;
    while (argv[count])
        count++;
    const char *const supervisor[] = {"sh", "-c", SUPERVISOR, "longpole-ui"};
    LP_AUTO(lp_freep)
    const char **words = lp_alloc_array(LP_COUNT(supervisor) + count + 1, sizeof *words);
    memcpy(mempcpy(words, supervisor, sizeof supervisor), argv, count * sizeof *argv);

    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND;
    LP_AUTO(lp_freep) char *log = path_of(id, "log");
    LP_AUTO(lp_freep) char *status = path_of(id, "status");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, flags, S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STATUS_FD, status, flags, S_IRUSR | S_IWUSR);
#if __GLIBC_PREREQ(2, 34) /* libcurl's sockets are not closed on exec. */
    posix_spawn_file_actions_addclosefrom_np(&actions, STATUS_FD + 1);
#endif

    sigset_t signals;
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    int rc = posix_spawn(out_pid, "/bin/sh", &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return -rc;
}

int lp_ui_process_start(const char *const *argv, json_t *record, struct lp_error *err)
{
    pid_t pid = 0;
    int rc = spawn(argv, id_of(record), &pid);
    if (rc < 0)
        return lp_error_errno(err, -rc, "start %s", argv[0]);
    LP_AUTO(lp_freep) char *started = lp_origin_time_text(time(NULL));
    lp_json_put(record, "started", lp_json_string(started));
    lp_json_put(record, "pid", json_integer(pid));
    LP_AUTO(lp_freep) char *path = path_of(id_of(record), "json");
    LP_AUTO(lp_freep) char *json = json_dumps(record, JSON_COMPACT);
    LP_AUTO(lp_freep) char *line = lp_format("%s\n", json);
    rc = strlen(line) > LOG_BYTES ? lp_error_invalid(err, "the request is too long to record")
                                  : lp_atomic_file_write(path, line, strlen(line), err);
    if (rc < 0) /* Nothing could find it again. */
        kill(-pid, SIGKILL);
    pthread_t reaper;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the pid is the thread's whole argument. */
    if (lp_interrupt_start_thread(&reaper, "reaper", reap, (void *)(intptr_t)pid) == 0)
        pthread_detach(reaper);
    forget_old_processes();
    return rc;
}

int lp_ui_process_stop(const json_t *process, struct lp_error *err)
{
    if (!lp_ui_process_is_running(process))
        return lp_error_set(err, -EBUSY, "it has ended already");
    if (kill(-(pid_t)json_integer_value(json_object_get(process, "pid")), SIGINT) < 0 &&
        errno != ESRCH)
        return lp_error_errno(err, errno, "signal it");
    return 0;
}

char *lp_ui_process_log(const json_t *process)
{
    char *text = read_lines(id_of(process), "log", true);
    for (const char *rest; (rest = find_line(text, LIVE_LINE));) {
        const char *next = strchr(rest, '\n') + 1;
        memmove(text + (rest - text) - strlen(LIVE_LINE), next, strlen(next) + 1);
    }
    return text;
}

bool lp_ui_process_live_page(const json_t *process, unsigned *out_port, char **out_token)
{
    static const char query[] = "/?token=";
    LP_AUTO(lp_freep) char *head = read_lines(id_of(process), "log", false);
    const char *port = find_line(head, LIVE_START);
    char *rest = NULL;
    if (!port || !lp_ui_process_is_running(process))
        return false;
    *out_port = (unsigned)strtoul(port, &rest, 10);
    if (!lp_slice_starts(lp_slice_of(rest), query))
        return false;
    rest += strlen(query);
    *out_token = lp_strndup(rest, strcspn(rest, " \n"));
    return true;
}
