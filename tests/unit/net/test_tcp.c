#include "net/tcp.h"

#include <poll.h>
#include <unistd.h>

#include "unit.h"

#include "net/address.h"

/* A client that has sent five bytes, which the server has read before it closed in good order. */
static int client_of_closed_server(void)
{
    struct lp_error err;
    struct lp_address address;
    LP_AUTO(lp_closep) int listener = -1;
    assert_int_equal(lp_address_parse("127.0.0.1:0", &address, &err), 0);
    assert_int_equal(lp_address_listen(&address, &listener, 1, &err), 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, &address.any, address.size), 0);
    assert_int_equal(write(client, "first", 5), 5);

    char bytes[5];
    assert_int_equal(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1), 1);
    int server = accept(listener, NULL, NULL);
    assert_int_equal(read(server, bytes, sizeof bytes), 5);
    close(server);
    assert_int_equal(read(client, bytes, sizeof bytes), 0);
    return client;
}

TEST(bytes_read_before_a_close_were_taken_and_later_ones_were_not)
{
    LP_AUTO(lp_closep) int client = client_of_closed_server();
    assert_int_equal(send(client, "second", 6, MSG_NOSIGNAL), 6);
    assert_true(lp_tcp_peer_took_only(client, 5));
    assert_false(lp_tcp_peer_took_only(client, 4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_read_before_a_close_were_taken_and_later_ones_were_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
