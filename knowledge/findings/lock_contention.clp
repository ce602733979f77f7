(defglobal
  ; A wait for a whole block of an ordered loop outlasts this many of its iterations.
  ?*least-block-iterations* = 10)

(deffunction ordered-advice (?c)
  (bind ?iterations-waited (/ (* (slot-of ?c waited) (slot-of ?c takings)) (max (slot-of ?c count) 1)))
  (bind ?has-blocks (any-factp ((?run run)) (> ?iterations-waited (* ?*least-block-iterations* ?run:span))))
  (bind ?schedule "give the loop schedule(static,1) or schedule(dynamic)")
  (if (>= (slot-of ?c held-share) ?*mostly*) then
    (return (str-cat "move all that need not be in order out of omp ordered" (either ?has-blocks (str-cat ", and " ?schedule ".") "."))))
  (either ?has-blocks (str-cat ?schedule ", so that no thread waits for a whole block of another's.")
          "the threads take turns already, so a slow iteration holds up the next. Store each result, and do the ordered part after the loop."))

(deffunction lock-advice (?c)
  (bind ?function (slot-of ?c function))
  (bind ?type (slot-of ?c object-type))
  (if (eq ?type "ordered section") then (return (ordered-advice ?c)))
  (bind ?object (slot-of ?c object))
  (if (has ?object "state of rand") then
    (return "give each thread a generator of its own, such as rand_r, random_r or a thread-local std::mt19937."))
  (if (has ?object "stdio stream") then
    (return "format into a buffer of each thread's own with snprintf, and write that out in large pieces, or give each thread its own stream."))
  (if (has ?object "malloc's arenas") then
    (return "reuse the blocks, free each in the thread that allocated it, raise MALLOC_ARENA_MAX, or preload jemalloc or tcmalloc."))
  (if (has ?object "time zone") then
    (return "convert the time once and keep the result, or work the date out from a fixed offset, which takes no lock."))
  (if (has ?object "loader's lock") then
    (return "look each library and symbol up once and keep the result. If exceptions or backtraces take the lock, use fewer."))
  (if (has ?object "inside libc") then
    (return "make that call less often, or use a form of it that keeps its state in the caller, as those that end in _r or _unlocked do."))
  (if (and (eq ?type "library lock") (= (slot-of ?c inferred) 1)) then
    (return "the processes all need one item, such as a row. Spread the work over more of them, or hold each for less of a transaction."))
  (if (and (or (is-attached) (= (slot-of ?c takings) 0)) (<= (slot-of ?c blocking-share) ?*mostly*)) then
    (return (str-cat "do the work of " ?function " outside the lock and hold it only to publish the result, or split the data among several locks.")))
  (if (and (or (eq ?type "critical section") (eq ?type "atomic update")) (< (slot-of ?c mean-hold) ?*brief-hold*)) then
    (return (str-cat "it is entered about " (count (slot-of ?c takings)) " times, for very little each time. Replace "
                     (either (eq ?type "atomic update") "omp atomic" "omp critical") " with a reduction clause, or merge each thread's own result at the end.")))
  (if (eq ?type "critical section") then
    (return (str-cat "move the work of " ?function " out of omp critical and keep only the update inside, or use a reduction clause. "
                     "Give unrelated critical sections different names.")))
  (if (> (slot-of ?c aborts) 0) then
    (return (str-cat "do the work of " ?function " outside the lock, and take it with a call that waits. Trying again and again frees it no sooner.")))
  (if (eq ?type "window lock") then
    (return "hold the window's lock only around the transfer, or take it with MPI_LOCK_SHARED and update with MPI_Accumulate."))
  (if (> (slot-of ?c blocking-share) ?*mostly*) then
    (return (str-cat ?function " blocks" (either (eq (slot-of ?c call) "") "" (str-cat " in " (slot-of ?c call)))
                     " while it holds the lock. Copy what it needs, unlock, and make that call afterwards.")))
  ; Readers' holds are not in the mean.
  (if (and (= (slot-of ?c has-readers) 1) (< (slot-of ?c mean-hold) ?*brief-hold*)
           (> (slot-of ?c waited) (* ?*brief-hold* (slot-of ?c takings)))) then
    (return (str-cat "a writer waits for the readers that are inside, and new readers wait for it. Do the work of " ?function
                     " outside the lock, or let the writer publish a new copy.")))
  ; It is a few long holds that make a tail, whatever the mean.
  (if (and (< (slot-of ?c mean-hold) ?*brief-hold*) (= (slot-of ?c p99-gain) 0)) then
    (return (str-cat "the lock is taken about " (count (slot-of ?c takings)) " times, for very little each time. "
                     "Let each thread keep its own result and merge them at the end, take the lock once for a batch, "
                     "split the data among several locks, or use an atomic.")))
  (str-cat (either (> (slot-of ?c p99-gain) 0) "do" (str-cat "each hold lasts about " (seconds (slot-of ?c mean-hold)) ". Do"))
           " the work of " ?function " outside the lock and hold it only to publish the result, or split the data among several locks."
           (either (= (slot-of ?c has-readers) 1) " A writer shuts out every reader too." "")))

; The replay of a server's fix also lets its clients ask sooner, which can gain more than the lock ever cost.
(defrule servers-lock-costs-too-little
  (declare (salience 95))
  (run (span ?span) (imported ?imported) (requests-at-once ?requests&:(> ?requests 0)))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "lock") (p99-gain 0.0) (inferred 0.0) (is-hidden 0.0) (lost ?lost) (call-cost ?cost))
  (test (< (+ ?lost ?cost) (noise-floor ?span ?imported)))
  =>
  (dismiss ?worthwhile "All that the threads lose to that lock is below the noise floor."))

(defrule starved-writer
  (declare (salience 71))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "lock") (object ?object) (who ?who) (turns-waited ?turns&:(> ?turns 0)))
  =>
  (assert (finding (candidate ?id) (kind "lock_contention") (rule "starved-writer") (at-symptom 1)
    (summary (str-cat "Readers starve the writer of " ?object "."))
    (remedy "Letting the writer go first")
    (explanation (str-cat (who-waits ?c) ". The holds of " ?who " overlap, so it waits for about " (count ?turns) " turns of each:"))
    (advice (str-cat "make the lock prefer writers, with PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP in pthread_rwlockattr_setkind_np. "
                     "std::shared_mutex cannot be told that: put a mutex in front of it, which a waiting writer holds.")))))

(defrule writers-share-a-file
  (declare (salience 70))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "file-lock") (object ?object) (who ?who) (call ?call) (lost ?lost))
  =>
  (assert (finding (candidate ?id) (kind "lock_contention") (rule "writers-share-a-file")
    (summary (str-cat "Writers queue in the kernel for " ?object "."))
    (remedy "Not having to wait for it")
    (explanation (str-cat "Linux lets one buffered write into a file at a time, so " ?who " spin for at least " (seconds ?lost) " in " ?call ":"))
    (advice "give each writer a file of its own, or write through a shared mapping or with O_DIRECT."))))

(defrule lock-contention
  (declare (salience 70))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "lock") (locks ?locks) (who ?who) (how-many ?holders))
  (not (finding (candidate ?id)))
  =>
  (assert (finding (candidate ?id) (kind "lock_contention") (rule "lock-contention")
    (summary (str-cat (either (eq (slot-of ?c object-type) "window lock") "Ranks" "Threads") " queue for " (name-lock ?c)
                      (either (> ?locks 1) (str-cat " and " (count (- ?locks 1)) " more taken at the same place") "") "."))
    (remedy "Not having to wait for it")
    (explanation (str-cat (who-waits ?c) "."
                          (either (> (slot-of ?c call-cost) (slot-of ?c waited))
                                  (str-cat " Taking it and handing it over cost another " (seconds (slot-of ?c call-cost)) ".") "")))
    (lead-in (str-cat "Meanwhile " (either (= ?holders 1) (str-cat ?who " holds it, in:") "its holder is in:")))
    (advice (lock-advice ?c)))))

(defglobal
  ; Threads take turns if those that wait do less than this share of the work of the one that runs.
  ?*most-work-between-turns* = 0.1
  ; Or if all but one are waiting for this share of the run.
  ?*least-turn-waiting* = 0.85)

; No call says that this flag or counter is a lock. But the same threads wait at it for one another, and one works at a time.
(defrule home-made-lock
  (declare (salience 21))
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "excess") (object-type ?type&"flag"|"futex"|"semaphore"|"condition") (construct "") (object ?object)
                   (who ?who) (waiters ?who) (how-many ?threads&:(> ?threads 1)) (function ?function&~"")
                   (top-location-share ?top) (early-share ?early) (waited ?waited) (work-share ?work&:(>= ?work ?*least-work-share*)))
  ; A semaphore that another thread posts is a queue.
  (test (or (neq ?type "semaphore") (= (slot-of ?c wakes-one) 1)))
  (test (or (neq ?type "condition") (and (= (slot-of ?c wakes-one) 1) (= (slot-of ?c alone) 1))))
  (test (or (and (< ?top ?*fixed-latecomer*) (< ?early ?*most-work-between-turns*))
            (> ?waited (* ?*least-turn-waiting* (- ?threads 1) ?wall))))
  =>
  (assert (finding (candidate ?id) (kind "lock_contention") (rule "home-made-lock")
    (summary (str-cat "Threads take turns at " ?object ", which lets one work at a time."))
    (remedy "Not having to wait for it")
    (explanation (str-cat (who-waits ?c) "."))
    (lead-in "Meanwhile the one that runs is in:")
    (advice (str-cat "if that is a lock or a semaphore, do the work of " ?function " outside it, or let more threads in at once.")))))

; A database lines a row's waiters up behind a second lock, whose holder only waits for the first.
(defrule queue-for-a-queue
  (declare (salience 5))
  (finding (candidate ?root) (kind "lock_contention"))
  (candidate (id ?root) (waiters ?waiters) (symptom-place ?place) (function ?held))
  ?echo <- (finding (candidate ?other&~?root) (kind "lock_contention"))
  (candidate (id ?other) (object-type "library lock") (waiters ?waiters) (symptom-place ?place) (place ?place) (function ~?held))
  ?worthwhile <- (worthwhile (candidate ?other))
  =>
  (retract ?echo)
  (dismiss ?worthwhile "Its holder is itself waiting for the lock of another finding."))
