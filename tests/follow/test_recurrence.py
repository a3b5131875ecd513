"""The edit-and-retry loop: a known error must not look fixed."""

from follow.follow_session import FollowSession, build_routine_lines

ERROR_LINE = "ERROR template not found: index.html\n"
RESTART_LINE = " * Detected change in 'app.py', reloading\n"


def start_session():
    session = FollowSession()
    session.feed(build_routine_lines(300) + RESTART_LINE + ERROR_LINE + build_routine_lines(30), 1)
    return session


def test_a_known_error_prints_at_once_after_each_restart():
    session = start_session()
    assert ERROR_LINE not in session.feed(ERROR_LINE, 0.1)
    for _ in range(6):
        assert RESTART_LINE in session.feed(RESTART_LINE + build_routine_lines(3), 0.1)
        assert ERROR_LINE in session.feed(ERROR_LINE, 0.1)


def test_a_known_error_prints_after_a_quiet_spell_unless_it_is_periodic():
    session = start_session()
    printed = []
    for _ in range(8):
        session.feed(build_routine_lines(20), 5)
        printed.append(ERROR_LINE in session.feed(ERROR_LINE, 0.1))
    assert printed == [True] * 3 + [False] * 5
    session.feed(build_routine_lines(20), 30)
    assert ERROR_LINE in session.feed(ERROR_LINE, 0.1)


def test_the_summary_says_which_errors_came_after_the_latest_restart():
    session = start_session()
    session.feed(RESTART_LINE + "ERROR the cart is empty\n", 40)
    summary = session.finish()
    assert "index.html [last seen 41 s ago, before the restart at line 333]" in summary
    assert "is empty [last seen 40 s ago, after the restart at line 333]" in summary
