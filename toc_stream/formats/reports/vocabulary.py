"""The key names and status words of reports, in lowercase and without punctuation.

In each tuple of field names the first that is present wins. A field also has a name that starts with its
parent's key, so `startline` matches both `"startLine": 3` and `"start": {"line": 3}`.
"""

# ruff: noqa: SIM905

# Containers.
TEST_KEYS = frozenset(
    """test tests testcase testcases case cases testresult testresults unittestresult testmethod
    innerresults assertionresults examples specs scenarios passes failures pending""".split()
)
SUITE_KEYS = frozenset("testsuite collectors runinfo".split())  # Reported only if they fail without a test.
ERROR_KEYS = frozenset("error errors".split())  # Outside a test, these hold the errors of the run itself.
# XML children and JSON arrays that describe their diagnostic. Other arrays may hold further diagnostics.
DETAIL_KEYS = frozenset("location locations spans labels sourceline message longmessage text".split())
# Source code, fixes, rule descriptions, coverage, and second copies of the results.
IGNORED_KEYS = frozenset(
    """fix fixes suggestions suggestedfixes relatedlocations codeflows rules artifacts metadata metrics
    coveragemap coverage properties environment testdefinitions testentries suppressedmessages
    failuredetails traceback keywords flakyfailure flakyerror rerunfailure rerunerror""".split()
)

# Fields.
NAME = "nodeid fullname fulltitle fulldescription testname title name description".split()
STATUS = "status outcome result state".split()
NESTED_STATUS = [*STATUS, "success", "ok"]
FILE = "file filename filepath path uri sourcepath absolutepath".split()
LINE = "line startline linestart beginline linenumber lineno row linesbegin sourcelinestart".split()
RULE = "ruleid rule checkid checkname copname testid fromlinter code identifier typeid".split()
AMBIGUOUS_RULE = "symbol id source messageid type category".split()  # A rule only beside a severity.
SEVERITY = "severity level issueseverity type priority".split()
MESSAGE = "message messagetext longmessage issuetext msg text description summary".split()
TIMESTAMP = "timestamp time ts asctime createdat".split()  # A log record or an API's record has one.
FAILURE_TEXT = """message failuremessages errormessage text failure error errors status longrepr stacktrace
    fullstacktrace stack trace backtrace""".split()
FAILED_COUNT = frozenset("failed failures fail numfailedtests failurecount unexpected".split())
VALUES = ["expected", "actual"]
OUTPUT = "systemout systemerr stdout stderr output".split()

# A word is a value of a status field, the key of a test's array, or the key of a test's child.
OUTCOMES = {
    word: outcome
    for outcome, words in {
        "failed": "failed fail failure failures unexpected false timeout timedout aborted interrupted",
        "error": "error errored broken",
        "passed": "passed pass passes success succeeded ok expected true",
        "skipped": "skipped skip pending ignored disabled notrun notexecuted todo",
    }.items()
    for word in words.split()
} | {word: word for word in ("xfailed", "xpassed", "flaky", "inconclusive")}
NUMERIC_SEVERITIES = {"1": "warning", "2": "error"}  # As in ESLint.
MAJOR_SEVERITIES = frozenset("error fatal blocker critical high major medium".split())
MINOR_SEVERITIES = frozenset(
    """warning warn note info information hint help style convention refactor minor low suggestion none
    performance portability""".split()
)
SEVERITIES = MAJOR_SEVERITIES | MINOR_SEVERITIES
