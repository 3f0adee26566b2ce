#include "run/stage_socket.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/interrupt.h"
#include "providers/redis_acl.h"

#define POLL_MS 100
#define BACKLOG 16
#define REQUEST_BYTES_MAX (192 << 10)
#define STREAMS 3
/* A run's descriptors below this keep their numbers, so that /dev/fd/N means the same file. Bash
 * counts down from 63 for process substitution. */
#define FILES 64
#define FOLDER FILES /* Its descriptor follows those of the files. */
#define DESCRIPTORS (FILES + 1)

/* A request is one message of texts that each end with a NUL: this, the umask, the number of
 * words, the words, and then the environment. */
#define GREETING "longpole " LP_VERSION
#define HEAD_TEXTS 3

/* The first answer has the status -1 alone, and says that the run has begun. */
struct answer {
    int status;
    char ending[sizeof(struct lp_error)]; /* Why the fleet ends with this run; or empty. */
};

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(DESCRIPTORS * sizeof(int))];
};

/* Gives the socket, listening or connected. */
static int open_socket(const char *name, bool binds, struct lp_error *err)
{
    if (!lp_redis_is_name(name))
        return lp_error_invalid(err,
                                "a fleet's name has up to %d letters, digits, \".\", \"_\" and "
                                "\"-\"",
                                LP_AGENT_NAME_MAX);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *path = address.sun_path + 1;
    snprintf(path, sizeof address.sun_path - 1, "longpole-stage-%u-%s", geteuid(), name);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(path));
    const struct sockaddr *general = (struct sockaddr *)&address;
    LP_AUTO(lp_closep)
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | (binds ? SOCK_NONBLOCK : 0), 0);
    if (fd >= 0 && (binds ? bind(fd, general, size) == 0 && listen(fd, BACKLOG) == 0
                          : connect(fd, general, size) == 0))
        return lp_take_fd(&fd);
    if (errno == EADDRINUSE)
        return lp_error_invalid(err, "a fleet called %s is staged already", name);
    if (errno == ECONNREFUSED)
        return lp_error_invalid(
            err, "no fleet called %s is staged; longpole stage PLAN --name %s stages it", name,
            name);
    return lp_error_errno(err, errno, "open the socket of fleet %s", name);
}

static bool is_own_user(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static bool is_readable(int fd, int wait_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, wait_ms) > 0;
}

/* Stands for a descriptor that is not open. Unlike /dev/null, it cannot be read or written. */
static int open_placeholder(void)
{
    return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* The side of `longpole stage`. */

struct request {
    char *data;
    char **texts; /* Into `data`; ends with NULL. */
    size_t count, word_count;
    mode_t mask;
    int fds[DESCRIPTORS];
};

static void close_all(const int *fds)
{
    for (int i = 0; i < DESCRIPTORS; i++)
        lp_closep(&fds[i]);
}

static void request_done(struct request *request)
{
    close_all(request->fds);
    /* A provider's thread may still be reading the environment, so this is never freed. */
    static void **retired;
    static size_t retired_count;
    *LP_APPEND(retired, retired_count) = request->data;
    *LP_APPEND(retired, retired_count) = request->texts;
}

void lp_stage_socket_reserve(void)
{
    int fd = open_placeholder();
    while (fd >= 0 && fd < FILES)
        fd = open_placeholder();
    lp_closep(&fd);
}

int lp_stage_socket_listen(const char *name, struct lp_error *err)
{
    return open_socket(name, true, err);
}

static bool receive(int connection, struct request *request)
{
    LP_AUTO(lp_freep) char *received = lp_alloc(REQUEST_BYTES_MAX);
    union control control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){received, REQUEST_BYTES_MAX},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(connection, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (size <= 0 || control.header.cmsg_len != CMSG_LEN(sizeof request->fds))
        return false;
    memcpy(request->fds, CMSG_DATA(&control.header), sizeof request->fds);
    request->data = memcpy(lp_alloc((size_t)size + 1), received, (size_t)size);
    for (char *text = request->data; text < request->data + size; text += strlen(text) + 1)
        *LP_APPEND(request->texts, request->count) = text;
    *LP_APPEND(request->texts, request->count) = NULL;
    if (--request->count < HEAD_TEXTS || strcmp(request->texts[0], GREETING) != 0) {
        dprintf(request->fds[STDERR_FILENO], "longpole: the fleet was staged by " GREETING "\n");
        return false;
    }
    request->mask = (mode_t)strtoul(request->texts[1], NULL, 8);
    request->word_count = strtoul(request->texts[2], NULL, 10);
    return request->word_count > 0 && request->word_count <= request->count - HEAD_TEXTS;
}

static void *watch_for_stop(void *connection)
{
    is_readable(*(int *)connection, -1);
    kill(getpid(), SIGINT);
    return NULL;
}

static int take_place(const int *fds)
{
    fflush(stdout);
    clearerr(stdout);
    for (int i = 0; i < FILES; i++)
        dup3(fds[i], i, i < STREAMS ? 0 : O_CLOEXEC);
    return fchdir(fds[FOLDER]);
}

static int execute_request(int connection, struct request *request,
                           int (*execute)(int argc, char **argv, void *context), void *context)
{
    int own[DESCRIPTORS] = {[FOLDER] = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC)};
    for (int i = 0; i < FILES; i++)
        own[i] = fcntl(i, F_DUPFD_CLOEXEC, FILES);
    const mode_t own_mask = umask(request->mask);
    char **own_environment = environ;
    environ = request->texts + HEAD_TEXTS + request->word_count;

    struct lp_error err;
    pthread_t watcher;
    int status = LP_EXIT_INCOMPLETE;
    int rc = lp_interrupt_start_thread(&watcher, "stop", watch_for_stop, &connection);
    if (rc < 0 || take_place(request->fds) < 0) {
        lp_error_write(&err, rc < 0 ? -rc : errno, "hand the run to its fleet");
        lp_command_fail(LP_EXIT_INCOMPLETE, &err);
    } else {
        status = execute((int)request->word_count, request->texts + HEAD_TEXTS, context);
        if ((fflush(stdout) != 0 || ferror(stdout)) && status <= LP_EXIT_FAILED)
            status = LP_EXIT_INCOMPLETE;
    }
    if (rc == 0) {
        shutdown(connection, SHUT_RD);
        pthread_join(watcher, NULL);
        lp_interrupt_withdraw_own();
    }
    environ = own_environment;
    umask(own_mask);
    take_place(own);
    close_all(own);
    return status;
}

int lp_stage_socket_serve(int listener, int (*execute)(int argc, char **argv, void *context),
                          void *context, int *out_status)
{
    LP_AUTO(lp_closep) int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (connection < 0)
        return -1;
    LP_AUTO(request_done) struct request request = {0};
    memset(request.fds, -1, sizeof request.fds);
    if (!is_own_user(connection) || !is_readable(connection, 20 * POLL_MS) ||
        !receive(connection, &request))
        return -1;
    /* It may have been stopped while it waited for its turn. */
    if (send(connection, &(int){-1}, sizeof(int), MSG_NOSIGNAL) < 0)
        return -1;
    *out_status = execute_request(connection, &request, execute, context);
    return lp_take_fd(&connection);
}

void lp_stage_socket_answer(int connection, int status, const char *ending)
{
    struct answer answer = {.status = status};
    snprintf(answer.ending, sizeof answer.ending, "%s", ending ?: "");
    send(connection, &answer, sizeof answer, MSG_NOSIGNAL);
    close(connection);
}

/* The side of `longpole run`. */

/* A higher number would name one of the files of `longpole stage`. */
static int check_descriptors(const struct lp_arguments *arguments, struct lp_error *err)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < arguments->word_count; i++) {
        for (size_t j = 0; j < LP_COUNT(folders); j++) {
            const char *path = strstr(arguments->words[i], folders[j]);
            if (path && strtoul(path + strlen(folders[j]), NULL, 10) >= FILES)
                return lp_error_invalid(err, "%s: only descriptors below %d reach the fleet", path,
                                        FILES);
        }
    }
    return 0;
}

static int send_request(int connection, const struct lp_arguments *arguments, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *data = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&data, &size);
    const mode_t mask = umask(0);
    umask(mask);
    fprintf(out, GREETING "%c%o%c%zu%c", 0, mask, 0, arguments->word_count, 0);
    for (size_t i = 0; i < arguments->word_count; i++)
        fprintf(out, "%s%c", arguments->words[i], 0);
    for (char **entry = environ; *entry; entry++)
        fprintf(out, "%s%c", *entry, 0);
    fclose(out);
    if (size > REQUEST_BYTES_MAX)
        return lp_error_invalid(err, "the command line and the environment exceed %d KiB",
                                REQUEST_BYTES_MAX >> 10);

    LP_AUTO(lp_closep) int folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    LP_AUTO(lp_closep) int placeholder = open_placeholder();
    int fds[DESCRIPTORS] = {[FOLDER] = folder};
    for (int i = 0; i < FILES; i++) /* Only what was inherited is not closed on exec. */
        fds[i] = fcntl(i, F_GETFD) == 0 ? i : placeholder;
    union control control = {0};
    control.header = (struct cmsghdr){CMSG_LEN(sizeof fds), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, sizeof fds);
    const struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};
    if (folder < 0 || sendmsg(connection, &message, MSG_NOSIGNAL) < 0)
        return lp_error_errno(err, errno, "hand the run to its fleet");
    return 0;
}

static int await_status(int connection, struct lp_error *err)
{
    for (bool has_begun = false;;) {
        if (lp_interrupt_signal() && !has_begun && !is_readable(connection, 0))
            return LP_EXIT_SIGNAL + lp_interrupt_signal();
        if (lp_interrupt_signal())
            shutdown(connection, SHUT_WR);
        if (!is_readable(connection, POLL_MS))
            continue;
        struct answer answer = {0};
        if (recv(connection, &answer, sizeof answer - 1, 0) < (ssize_t)sizeof answer.status)
            return lp_error_set(err, -EIO, "longpole stage ended before this run %s",
                                has_begun ? "did" : "began");
        const int status = answer.status;
        if (*answer.ending)
            fprintf(stderr, "longpole: the staged fleet is being torn down: %s\n", answer.ending);
        if (status > LP_EXIT_SIGNAL && lp_interrupt_signal())
            return LP_EXIT_SIGNAL + lp_interrupt_signal();
        if (status >= 0)
            return status;
        has_begun = true;
    }
}

int lp_stage_socket_submit(const char *name, const struct lp_arguments *arguments)
{
    struct lp_error err;
    LP_AUTO(lp_closep) int connection = open_socket(name, false, &err);
    int rc = connection;
    if (rc >= 0 && !is_own_user(connection))
        rc = lp_error_invalid(&err, "another user holds the name %s", name);
    lp_interrupt_catch();
    if (rc >= 0)
        rc = check_descriptors(arguments, &err);
    if (rc >= 0)
        rc = send_request(connection, arguments, &err);
    if (rc >= 0)
        rc = await_status(connection, &err);
    if (rc >= 0)
        return rc;
    lp_error_prefix(&err, "--staged");
    return lp_command_fail(rc == -EINVAL ? LP_EXIT_USAGE : LP_EXIT_INCOMPLETE, &err);
}
