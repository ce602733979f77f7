; The facts that Culprit asserts, the facts that it reads back, and functions for making sentences.
; Numbers are floats: seconds, shares from 0 to 1, counts, or 1 and 0 for yes and no. Names are strings.

; ---- Asserted by Culprit

(deftemplate run
  (slot wall)
  (slot span)             ; what losses are judged against: of a trace, the part after MPI_Init or a warm-up
  (slot gpus (default 0.0))
  (slot gpu-share (default 0.0))  ; of the span, in which they work
  (slot coverage)         ; the share of the run that was recorded in detail
  (slot ending)           ; "exited", "signalled", "window-over", "running" if the recording was not closed, or "unknown"
  (slot exit-status)
  (slot complete)
  (slot cores)            ; that the run had
  (slot machine-cores)
  (slot quota-cores)      ; a cgroup's limit, or 0
  (slot throttled)
  (slot unconfined-gain)  ; if it had had all of the launcher's cores
  (slot busy-cores)
  (slot working-cores (default 0.0))     ; of those, in the program's own functions
  (slot callback-cores (default 0.0))    ; of those, in threads that libc starts for a timer or a notification
  (slot has-server (default 0.0))        ; one of its processes accepts connections
  (slot requests-at-once (default 0.0))  ; with a server and its clients: the most threads that serve, or that ask
  (slot request-share (default 0.0))     ; of the serving threads' CPU time, in calls on sockets
  (slot is-paced (default 0.0))          ; those clients sleep between requests
  (slot locations)
  (slot ranks)
  (slot openmp-processes (default 0.0))  ; the most at once that use OpenMP
  (slot threads)          ; the most at once that compute or spin
  (slot spin-share)       ; of the CPU time
  (slot spin-place)
  (slot no-core-share)    ; time spent runnable with no core, over CPU time
  (slot unseen)           ; time that workers were blocked outside any wrapped call
  (slot cut-off)          ; work in processes that did not exit by themselves, and that nobody waited for
  (slot unsampled)        ; CPU time outside wrapped calls that no sample stands for
  (slot outside-share)    ; of the run: all threads waited for the world outside, and none of them to accept a client
  (slot blind-share)      ; of the work, in processes whose calls could not be seen
  (slot blind-program)
  (slot measuring)        ; the CPU time that Culprit's wrappers and samples took from the threads
  (slot speed-spread)     ; how much slower the slowest of its cores is built to be than the fastest
  (slot unnamed-path)     ; the share of the critical path that is idle, or in no function
  (slot replay-error)     ; how far the replay with no fix is from the run
  (slot start-up-share (default 0.0))  ; of the work, in a language's own start-up, such as Python's imports
  (slot top-function)     ; the largest on the critical path
  (slot top-gain)         ; if that were twice as fast
  (slot sampler)
  (slot samples)
  (slot one-thread)       ; only one thread's calls were recorded
  (slot attached)         ; it was attached to, so waits were sampled, and their number and length are not known
  (slot records)
  (slot message-records)
  (slot launcher-cpu)
  (slot imported)         ; from another tool's trace
  (slot format)           ; "culprit", "otf2", "chrome", "nsight", "paraver" or "csv"
  (slot exported)         ; from one that Culprit exported
  (slot has-dependencies)
  (slot remedy)           ; how to get them into that format
  (slot devices)          ; locations that are in the profile only: counters, and accelerators with no launches
  (slot unknown-share)    ; of the time, in calls that may be waits for all that the trace says
  (slot unknown-call)
  (slot replayed))        ; the share of the run that gains were replayed on

; One fix that was replayed. Its shape says which:
;   "lock"     nobody waits for a lock         "sync"     synchronising costs nothing
;   "excess"   a team shares some work evenly  "spin"     nobody spins
;   "stage"    a stage keeps pace              "binding"  threads may use every core
;   "call"     I/O or sleep costs nothing      "faults"   there are no page faults
;   "transfer" MPI's small calls, or its large ones, cost nothing
;   "polling"  waiting in MPI or OpenMP takes no core
;   "sharing"  each thread has a cache line of its own
;   "cores"    one busy thread's work is spread over the idle cores
;   "turns"    threads whose waits are unseen, and of which one runs at a time, all run at once
;   "transaction" nobody retries or waits for a transaction
;   "progress" a non-blocking transfer goes on while its rank computes
;   "overlap"  a thread goes on working after it has handed work over
;   "small-io" tiny reads and writes are buffered
;   "starts"   one process does the work for which many of the program `part` are started, or with no `part`, one thread
;   "serialising" objects pass between processes at no cost. `count` is the number of messages.
;   "repeated" the library's function `part` is called once, and not for each item
;   "pipe"     a pipe is never full            "file-lock" each writer has a file of its own
;   "read-lock" readers take no lock
;   "inflation" work is as fast as it is alone
;   "starved"  a GPU does not wait for its host. `pattern` is "loading", "host", "scattered", "launches" or "sync".
;   "exposed"  a GPU's transfers run beside its kernels: "pageable", "pinned" or "collectives"
;   "straggler" all GPUs have the same work. The late one is "fixed" or "moving".
;   "peers"    in a trace with no dependencies, locations with the same work share it evenly
;   "pattern"  what a branch of the pattern's inference tree advises
; or that of a proposal.
(deftemplate candidate
  (slot id) (slot shape) (slot gain) (slot lost) (slot from) (slot to)
  ; The cause: which locations, the function, and the library call if it is in one.
  (slot who) (slot how-many) (slot function) (slot module) (slot place) (slot call)
  ; The symptom.
  (slot waiters) (slot waiter-count) (slot symptom-place) (slot symptom-module) (slot symptom-call)
  (slot object) (slot object-type)
  (slot unit)       ; "rank" if the cause and the symptom are on ranks' main threads, or "thread"
  (slot in-job)
  (slot is-hidden (default 0.0))  ; it gains little alone, and `gain` is that of its whole set
  (slot spare)
  (slot imported (default 0.0))
  (slot is-outside (default 0.0))  ; the cause is in none of an imported trace's regions
  (slot beneath (default ""))      ; the functions inside the cause's site, with their files
  (slot symptom-beneath (default ""))
  (slot serialises (default 0.0))  ; the cause is in code that copies objects between processes
  (slot has-line (default 0.0))    ; the cause is in code whose source lines are known
  (slot unsteadiness (default 0.0))  ; the standard error of its instances' mean length, as a share of that
  (slot is-kernel (default 0.0))   ; or in system calls that no wrapper and no sample saw
  (slot inferred (default 0.0))    ; who ends the waits on `object` is not recorded, but inferred
  (slot p99-gain (default 0.0))    ; with a `latency`
  (slot construct)  ; for OpenMP: "schedule(static)" and its like, "for", "sections", "single", "parallel" or one with "task"
  (slot waited (default 0.0))
  (slot count (default 0.0))
  (slot folded-share (default 0.0))
  ; What the causing time is made of.
  (slot work-share (default 0.0))
  (slot blocking-share (default 0.0))
  (slot fault-share (default 0.0))
  (slot no-core-share (default 0.0))
  ; lock
  (slot locks) (slot takings) (slot mean-hold) (slot held-share) (slot spins) (slot has-readers) (slot guards-queue)
  (slot call-cost (default 0.0))  ; the time to take and release it, beside the waits
  (slot turns-waited (default 0.0))  ; if readers starve a writer: for how many of their turns it waits
  ; excess: the waiters' work over the latecomers', and how like the rest of their work the excess is
  ; `alone` if the waiters mostly had no share at all
  (slot alone) (slot seats) (slot late-seats) (slot early-share) (slot likeness) (slot top-location-share)
  (slot across-ranks)
  (slot wakes-one (default 0.0))  ; excess: the waits end by a signal to one waiter, and no broadcast
  (slot asks (default 0.0))  ; excess: the latecomers are clients of a server in the recording
  ; excess: how much less the light members did than the heavy ones, usually and at the least, over parts of the run. -1 if it is too brief.
  (slot usual-excess (default -1.0)) (slot least-excess (default -1.0))
  ; stage: busy time for each thread, of this stage and of the next slowest. cores: of the busiest thread, and of all others.
  (slot stages) (slot load) (slot next-load)
  (slot only-spreads (default 0.0))  ; stage: it has no source, or nearly all the work, so `gain` is what more cores would give it
  (slot waits-seen (default 0.0))  ; turns: the threads' calls were recorded
  (slot serving-share (default 0.0))  ; cores: how busy it is from its clients' first wait to their last
  (slot after-peers (default 0.0))  ; cores: for how long it goes on after threads like it have finished the same function
  (slot serves (default 0.0))  ; cores and call: its process accepts connections. `waiters` are then its clients in the recording.
  ; call
  (slot in-calls) (slot caused) (slot under-lock-share) (slot sleeps) (slot socket-share (default 0.0))
  (slot for-flushes (default 0.0))      ; the part of `in-calls` in other calls on the files that these flush
  (slot is-sleeper (default 0.0))       ; the caller is a process that does nothing else
  (slot polling-share (default 0.0))    ; of the time, in sleeps during which work had already come
  (slot timed-out-share (default 0.0))  ; in waits that only their time-out ended
  (slot ack-delay-share (default 0.0))  ; in calls on sockets that last as long as Linux delays an acknowledgement
  (slot retry-share (default 0.0))      ; in those that last as long as a dropped connection takes to be tried again
  ; sync and transfer: `schedules` if the cost is in handing out a loop's chunks
  (slot cost-each) (slot work-each) (slot schedules (default 0.0)) (slot small) (slot bytes-each)
  (slot vain-share (default 0.0)) (slot woken-each (default 0.0))  ; sync, if most whom a broadcast wakes only wait again
  (slot inflation (default 1.0))  ; how many times longer the work takes than alone
  (slot counts-references (default 0.0))  ; sharing: the cause copies a counted reference
  ; sharing, transaction and faults: the pattern, as on that finding's page in docs/findings
  (slot pattern (default ""))
  ; sharing: the two parts that conflict most, and the least distance between two threads' parts
  (slot is-true) (slot part) (slot first-part) (slot other-part) (slot bytes-apart) (slot is-one-object)
  (slot exposed)  ; the time at the line while another thread was at it too
  ; transaction, and a lock that is tried in a loop: `count` is the aborts and a busy handler's calls together, and `undone` the work that was thrown away
  (slot aborts (default 0.0)) (slot undone)
  ; faults: how much of them is in `object`
  (slot object-share (default 0.0))
  ; binding: `seats` is the number of cores
  (slot first-core))

; Locations that were waiting at one place for one thing when a hung or unfinished run ended.
(deftemplate stuck
  (slot who) (slot how-many) (slot call) (slot place) (slot object) (slot holder) (slot seconds) (slot in-cycle)
  (slot unit) (slot order)
  (slot is-hung)       ; nothing was going to end the wait
  (slot waits-on)      ; "lock", "barrier", "wake-up", "pipe", "rank", or "end" for a join
  (slot for-itself)    ; the waiter holds the lock
  (slot others-ended)  ; the holder, or whoever used to end such waits, has ended
  (slot sentence))     ; all of that in words

; The calls of the function that --latency names.
(deftemplate latency (slot function) (slot p99))

; Threads that a library keeps for itself, and how many other threads work in that library.
(deftemplate pool (slot library) (slot threads) (slot callers))

; A module that the report points into, and that has no line numbers.
(deftemplate lineless (slot module) (slot has-names))

; `doubt` is the time in which a loss could have gone unseen for this reason.
(deftemplate recorder-warning (slot text) (slot code) (slot doubt))

; Two candidates of a set that gains more together than apart.
(deftemplate partner (slot candidate) (slot other))

; The answer to a `pair-to-price`: what the two fixes gain together.
(deftemplate priced-pair (slot candidate) (slot other) (slot gain))

; Once the findings are settled: wall time that was lost, and that none of them claims. It is either a dismissed candidate's,
; or what is left of the `whole` of one state of waste. See account.clp.
(deftemplate loss
  (slot candidate (default -1.0)) (slot state (default "")) (slot seconds) (slot whole (default 0.0))
  (slot who (default "")) (slot how-many (default 0.0)) (slot place (default "")) (slot call (default "")))
(deftemplate account (slot combined-gain))  ; comes after the last of them

; ---- Between rules

(deftemplate judging (slot wall))  ; the losses are to be judged

; A candidate whose gain is above the noise floor.
(deftemplate worthwhile (slot candidate))

; ---- Read back by Culprit

(deftemplate finding
  (slot candidate) (slot kind) (slot rule)
  (slot summary)                 ; what is wrong
  (slot remedy)                  ; what the gain assumes; "would save about..." follows it
  (slot explanation)             ; who waits, and for whom
  (slot lead-in (default ""))    ; introduces the functions; with none, only the cause is shown
  (slot advice)
  (slot at-symptom (default 0))  ; 1 if the waiting itself is to blame, and not the candidate's cause
  (slot at-least (default 0))    ; 1 if the fix is likely to remove more than the replay can know
  (slot low (default nil)) (slot high (default nil)))

(deftemplate pair-to-price (slot candidate) (slot other))

; Why a candidate is no finding. One that is not `explained` may well be a loss, for all that Culprit can tell. It `claims`
; waste in proportion to its gain, and is a loss of at least `seconds`.
(deftemplate dismissed (slot candidate) (slot reason) (slot explained (default 1)) (slot claims (default 1)) (slot seconds (default 0.0)))

; A loss that is no finding, in words. Those that are `notable` are in the report.
(deftemplate judged-loss (slot candidate) (slot state) (slot seconds) (slot what) (slot reason) (slot explained) (slot notable))

; A warning. One that blinds means that a loss could have gone unseen.
(deftemplate note (slot order (default 50)) (slot text) (slot blinds (default 0)))

; For a run with no finding.
(deftemplate verdict (slot text) (slot outlook (default "")))

; For a run whose `stuck` facts are hung.
(deftemplate hang (slot summary) (slot advice))

(deftemplate overhead (slot share))

; ---- Sentences

(deffunction capital (?text)
  (str-cat (upcase (sub-string 1 1 ?text)) (sub-string 2 (str-length ?text) ?text)))

(deffunction either (?condition ?yes ?no)
  (if ?condition then ?yes else ?no))

(deffunction plural (?count ?one ?many)
  (either (= ?count 1) ?one ?many))

(deffunction has (?text ?part)
  (neq (str-index ?part ?text) FALSE))

(deffunction cores (?count)
  (str-cat (format nil "%g" ?count) (plural ?count " core" " cores")))

(deffunction bytes (?count)
  (if (< ?count 10000) then (return (str-cat (count ?count) " bytes")))
  (if (< ?count 1e6) then (return (format nil "%.0f KB" (/ ?count 1e3))))
  (format nil "%.1f MB" (/ ?count 1e6)))

(deffunction fills-cores (?working ?cores)
  (> ?working (* (- 1 ?*notable-share*) ?cores)))

(deffunction is-idle-server ()
  (any-factp ((?run run)) (and (= ?run:has-server 1) (< ?run:busy-cores ?*notable-share*))))

(deffunction is-attached ()
  (any-factp ((?run run)) (= ?run:attached 1)))

(deffunction slot-of (?candidate ?slot)
  (fact-slot-value ?candidate ?slot))

; "Thread 2 waits 1.2 s in pthread_barrier_wait", or that it does not exist for that long.
(deffunction who-waits (?c)
  (bind ?count (slot-of ?c waiter-count))
  (bind ?time (str-cat (seconds (slot-of ?c waited)) (plural ?count "" " in all")))
  (str-cat (capital (slot-of ?c waiters))
           (if (eq (slot-of ?c symptom-call) "")
             then (if (and (= (slot-of ?c imported) 1) (neq (slot-of ?c symptom-place) ""))
                    then (str-cat (plural ?count " waits " " wait ") ?time
                                  (either (eq (slot-of ?c symptom-place) "(untraced code)") " outside any region"
                                          (str-cat " in " (slot-of ?c symptom-place))))
                    else (str-cat (plural ?count " is" " are") " not yet started, or already finished, for " ?time))
             else (str-cat (plural ?count " waits " " wait ") ?time " in " (slot-of ?c symptom-call)
                           (either (has (str-cat (slot-of ?c symptom-call) " syscall") (slot-of ?c symptom-place))
                                   "" (str-cat " at " (slot-of ?c symptom-place)))))))

; The same, for excess work. Most of that waiting may have passed down a chain to other causes.
(deffunction who-waits-for-this (?c)
  (str-cat (who-waits ?c)
           (either (< (slot-of ?c lost) (* ?*mostly* (slot-of ?c waited))) (str-cat ", and this causes " (seconds (slot-of ?c lost)) " of that.") ".")))

(deffunction is-blas (?library)
  (or (has ?library "blas") (has ?library "mkl") (has ?library "blis")))

; What a candidate is about, as a sentence with no full stop.
(deffunction describe-candidate (?c)
  (bind ?who (capital (slot-of ?c who)))
  (bind ?many (slot-of ?c how-many))
  (bind ?place (either (eq (slot-of ?c place) "") "" (str-cat " in " (slot-of ?c place))))
  (switch (slot-of ?c shape)
    (case "lock" then (str-cat "Threads queue for " (slot-of ?c object) ?place))
    (case "transaction" then (str-cat "Attempts on " (slot-of ?c object) " conflict" ?place))
    (case "excess" then (str-cat ?who (plural ?many " is" " are") " waited for" ?place))
    (case "stage" then (str-cat "The stage on " (slot-of ?c who) " sets its pipeline's pace" ?place))
    (case "call" then (str-cat ?who (plural ?many " is" " are") " in " (either (eq (slot-of ?c call) "") "I/O" (slot-of ?c call)) ?place))
    (case "sync" then (str-cat ?who (plural ?many " synchronises" " synchronise") ?place))
    (case "transfer" then (str-cat ?who (plural ?many " passes" " pass") " messages" ?place))
    (case "spin" then (str-cat ?who (plural ?many " spins" " spin") ?place))
    (case "polling" then (str-cat ?who (plural ?many " polls" " poll") ?place))
    (case "binding" then (str-cat ?who (plural ?many " is" " are") " bound to some of the cores"))
    (case "faults" then (str-cat ?who (plural ?many " has" " have") " page faults" ?place))
    (case "sharing" then (str-cat "Threads share a cache line in " (slot-of ?c object) ?place))
    (case "turns" then (str-cat ?who " run one at a time" ?place))
    (case "progress" then (str-cat "A transfer stands still after " (slot-of ?c call) ?place))
    (case "overlap" then (str-cat ?who (plural ?many " waits" " wait") " at once for work that was handed over" ?place))
    (case "small-io" then (str-cat ?who (plural ?many " makes" " make") " many small calls of " (slot-of ?c call) ?place))
    (case "starts" then (str-cat ?who (plural ?many " starts" " start") " many processes" ?place))
    (case "read-lock" then (str-cat ?who " take a read lock" ?place))
    (case "inflation" then (str-cat "Work is slower beside other work" ?place))
    (case "cores" then (str-cat ?who (plural ?many " has" " have") " most of the work" ?place))
    (case "starved" then (str-cat "A GPU waits for its host" ?place))
    (case "exposed" then (str-cat "A GPU transfers data and runs no kernel meanwhile" ?place))
    (case "straggler" then (str-cat "GPUs wait for one another" ?place))
    (case "pattern" then (str-cat "The program's pattern loses time" ?place))
    (case "peers" then (str-cat ?who (plural ?many " has" " have") " more work" ?place))
    (default (str-cat "Time is lost" ?place))))

; Takes a candidate out of the running. `worthwhile` is its fact of that name.
(deffunction dismiss (?worthwhile ?reason)
  (assert (dismissed (candidate (slot-of ?worthwhile candidate)) (reason ?reason)))
  (retract ?worthwhile))
