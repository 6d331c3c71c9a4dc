# Adds up the output of `cargo test`. A test that has printed the note of tests/src/skips.rs counts
# as skipped, as does an ignored one. A test program that ends without a result counts as one failure.

/^running [0-9]+ tests?$/ && !is_running {
    is_running = 1
    started = $2
}

match($0, /SKIPPED [^ ]+ as /) {
    noted[substr($0, RSTART + 8, RLENGTH - 12)]
}

/^---- .* ----$/ {
    delete noted[$2]
}

# A failure's message may quote the result of the test's own process, whose numbers do not add up.
/^test result: / && is_running && $4 + $6 + $8 == started {
    passed += $4
    failed += $6
    skipped += $8
    for (test in noted) {
        passed--
        skipped++
    }
    end_program()
}

/^error: test failed/ && is_running {
    failed++
    end_program()
}

function end_program() {
    is_running = 0
    split("", noted)
}

END {
    printf "%d passed, %d failed, %d skipped\n", passed, failed + is_running, skipped
}
