"""Regexes, one for each ecosystem, that distinguish library and runtime frames from project frames."""

from __future__ import annotations

from toc_stream.formats.patterns import get_pattern

PYTHON = (
    r"[/\\](?:site|dist)-packages[/\\]|[/\\]lib[/\\](?:python|pypy)[\d.]*[/\\]|\\Lib\\|<frozen |/bin/\w+\""
)
NODE_JVM_DOTNET = (
    r"node_modules|[( ]node:|[( ]internal/|\((?:<anonymous>|native|index \d+)\)|at <anonymous>"
    r"|\((?:module|events|timers|bootstrap_node)\.js:"
    r"|\bat (?:\S+/)?(?:javax?|jakarta|jdk|sun|com\.sun|kotlinx?|scala|groovy|junit|worker|reactor|io\.netty"
    r"|hudson|jenkins|x?sbt|org\.(?:apache|codehaus|eclipse|gradle|hibernate|junit|jenkinsci|mockito"
    r"|opentest4j|assertj|hamcrest|scalatest|springframework|testng)|System|Microsoft|Xunit|NUnit"
    r"|InvokeStub_\w+)\."
)
RUST = (
    r"/rustc/|[/\\]\.cargo[/\\]|[/\\]rustlib[/\\]|\bsrc/lib(?:std|core|test|panic_unwind)/|sysdeps/"
    r"|^\s*\d+: +(?:0x\w+ - )?(?:<*(?:std|core|alloc|test)[:\[]|_|rust_begin|main$|<unknown>)"
)
RUBY = r"/gems/|/lib/ruby/|<internal:"
PHP = r"[/\\]vendor[/\\]|^phar:|/usr/share/php/"
GO = (
    r"/pkg/mod/|/vendor/|_testmain\.go|/go/src/(?:runtime|testing)/"
    r"|^ *(?:created by )?(?:panic\(|(?:runtime|testing|reflect|sync|time|sort|net|os|io"
    r"|bufio|syscall|internal|context|database|encoding)[./])"
)
NATIVE = (
    r" /usr/(?:lib|include)|libsanitizer/|compiler-rt/|sysdeps/|/csu/|/nptl/|libstdc\+\+"
    r"| _start | __libc_|\((?:/usr)?/lib|\(lib\w+\.so| testing::"
)
SYSTEM_HEADERS = (
    r"^(?:In file included from |\s+from )?\S*?"
    r"(?:/usr/(?:include|lib|local/include|bin/\.\.)|/include/c\+\+/|\.sdk/|/Toolchains/|/_deps/|/vcpkg_installed/)"
)


def is_library_frame(text: bytes) -> bool:
    """Test an unparsed frame against every ecosystem's regex. `text` must not include the log prefix."""
    frame = text.decode(errors="replace")
    return any(
        get_pattern(regex).occurs_in(frame)
        for regex in (NODE_JVM_DOTNET, PYTHON, RUBY, RUST, GO, PHP, NATIVE)
    )
