; How many of today's pieces would make one that is worth its cost.
(deffunction batch-size (?c)
  (count (** 10 (round (log10 (max ?*least-batch* (/ (* ?*work-over-cost* (slot-of ?c cost-each)) (max (slot-of ?c work-each) 1e-8))))))))

(deffunction cost-against-work (?c)
  (str-cat (seconds (slot-of ?c cost-each)) ", against " (seconds (slot-of ?c work-each)) " of work:"))

(deffunction assert-fine-openmp (?c)
  (bind ?schedules (= (slot-of ?c schedules) 1))
  (bind ?tasks (has (slot-of ?c construct) "task"))
  (assert (finding (candidate (slot-of ?c id)) (kind "fine_granularity") (rule "fine-grained-openmp")
    (summary (if ?schedules then "A loop's iterations are handed out in pieces that are too small."
              else (either ?tasks "The tasks are too small for what each one costs."
                                  "The parallel regions are too small for what their forks and barriers cost.")))
    (remedy "Working in larger pieces")
    (explanation (if ?schedules then (str-cat "The threads spend " (seconds (slot-of ?c lost)) " asking for the next chunk:")
                  else (str-cat "The threads enter " (slot-of ?c call) " " (count (slot-of ?c count)) " times in all. Each time costs " (cost-against-work ?c))))
    (advice (if ?schedules then "raise the chunk size in the schedule clause, as in schedule(dynamic,1000), or use schedule(guided) or schedule(static)."
             else (either ?tasks
                    (str-cat "give each task about " (batch-size ?c) " times the work: use taskloop with grainsize, or stop making tasks "
                             "below some size with an if or final clause.")
                    (str-cat "put one omp parallel around the outer loop and add nowait where no barrier is needed, or run loops this small on "
                             "one thread with an if clause.")))))))

(deffunction assert-fine-granularity (?c ?rule)
  (if (neq (slot-of ?c construct) "") then (return (assert-fine-openmp ?c)))
  (bind ?type (either (eq (slot-of ?c call) "pthread_create") "thread" (slot-of ?c object-type)))
  (bind ?batch (batch-size ?c))
  (bind ?is-life (or (eq ?type "thread") (eq ?type "process")))
  (assert (finding (candidate (slot-of ?c id)) (kind "fine_granularity") (rule ?rule)
    (summary (either ?is-life (str-cat "The program starts a " ?type " for each small piece of work.")
             (either (eq ?type "socket") "Each round trip is for too little work."
                              "The threads synchronise too often for the work that they do in between.")))
    (remedy "Working in larger batches")
    (explanation (str-cat "There are " (count (slot-of ?c count)) " calls to " (slot-of ?c call)
                          (either ?is-life "" (str-cat " on " (slot-of ?c object))) ". Each costs " (cost-against-work ?c)))
    (advice (if ?is-life then (str-cat "keep a pool of workers, or give each about " ?batch " times as much work.")
             else (if (eq ?type "barrier") then (str-cat "do about " ?batch " steps' work between barriers, or let one thread do steps this small.")
             else (if (eq ?type "socket") then (str-cat "send about " ?batch " requests at a time, or keep that many under way without waiting for each reply.")
             else (str-cat "hand over about " ?batch " items at a time, and signal only when the other side is waiting."))))))))

; A queue of tiny items makes its lock contended, but the lock is not the cause.
(defrule fine-grained-queue
  (declare (salience 80))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sync") (gain ?gain) (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work))))
  (not (finding (candidate ?id)))
  (candidate (id ?lock) (shape "lock") (guards-queue 1.0) (mean-hold ?hold&:(< ?hold ?*brief-hold*))
             (gain ?its-gain&:(< ?its-gain (* ?*comparable-gain* ?gain))))
  ?spare <- (worthwhile (candidate ?lock))
  =>
  (dismiss ?spare "The lock is contended because its queue's items are too small.")
  (assert-fine-granularity ?c "fine-grained-queue"))

(defglobal
  ; Processes are too small if starting and ending one costs this share of its work. A compiler's costs less.
  ?*most-start-over-work* = 0.5
  ; Or if each works for less than this, which is mostly its own setting up.
  ?*least-process-work* = 0.01)

(defrule many-short-processes
  (declare (salience 82))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "starts") (count ?count) (part ?program)
                   (cost-each ?cost) (work-each ?work&:(or (> ?cost (* ?*most-start-over-work* ?work)) (< ?work ?*least-process-work*))))
  =>
  (bind ?is-thread (eq ?program ""))
  (assert (finding (candidate ?id) (kind "fine_granularity") (rule "many-short-processes")
    (summary (str-cat "The program starts a " (either ?is-thread "worker" "process") " for each small piece of work."))
    (remedy (str-cat "Doing that work in a few " (either ?is-thread "workers" "processes")))
    (explanation (str-cat "It starts " (count ?count) (either ?is-thread " workers" (str-cat " processes of " ?program))
                          ". Starting and ending each costs " (cost-against-work ?c)))
    (advice (either ?is-thread "keep a pool of workers, and send each one many tasks."
                    "give each process many inputs at once, or keep a pool of processes or of connections to them.")))))

; A runtime holds its list of threads while it starts one, so that shows as a lock.
(defrule lock-of-thread-starts
  (declare (salience 75))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "lock") (function ?function) (beneath ?beneath&:(or (has ?beneath "Thread.start") (has ?beneath "pthread_create"))))
  (worthwhile (candidate ?starts))
  (candidate (id ?starts) (shape "sync") (function ?function))
  =>
  (dismiss ?worthwhile "That lock is taken to start each thread."))

; The processes' faults, the waits for them and their loading are views of that one cause.
(defrule starts-explain-their-parts
  (declare (salience 81))
  (finding (candidate ?root) (rule "many-short-processes"))
  (candidate (id ?root) (gain ?gain))
  ?worthwhile <- (worthwhile (candidate ?other))
  (candidate (id ?other&~?root) (shape ?shape) (function ?function) (beneath ?beneath) (gain ?own))
  (test (or (and (member$ ?shape (create$ "sync" "faults" "excess" "cores")) (< ?own ?gain))
            (eq ?function "(start-up)") (has ?beneath "(start-up)")))
  =>
  (dismiss ?worthwhile "That is part of starting so many processes."))

(defrule starts-are-no-finding
  (declare (salience -3))
  (candidate (id ?id) (shape "starts"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "That is little beside their work."))))

; A server under load is woken for requests all the time. That is a loss only if they come one by one.
(defrule requests-are-not-too-fine
  (declare (salience 81))
  (run (requests-at-once ?requests&:(> ?requests 1)))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "sync") (object-type "socket"))
  =>
  (dismiss ?worthwhile "That is waking up for requests and replies, of which several are under way. Only larger requests would spare it."))

; Every program makes some system calls, so they must be a notable part of the run.
(defrule small-io
  (declare (salience 63))
  (run (wall ?wall))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "small-io") (gain ?gain&:(> ?gain (* ?*notable-share* ?wall))) (count ?count&:(> ?count ?*many-calls*))
             (who ?who) (how-many ?threads) (call ?call) (cost-each ?cost))
  (not (and (candidate (shape "sync"|"lock") (gain ?more&:(> ?more ?gain)))))
  =>
  (assert (finding (candidate ?id) (kind "fine_granularity") (rule "small-io")
    (summary (str-cat (capital ?who) (plural ?threads " reads or writes" " read or write") " in pieces that are too small."))
    (remedy "Moving the data in larger pieces")
    (explanation (str-cat "There are " (count ?count) " calls, above all of " ?call ". Each takes " (seconds ?cost) ", so their number is the cost:"))
    (advice "use a buffer or a block size of 64 KB or more, and do not flush after each line, as std::endl does."))))

(defrule small-io-is-no-finding
  (declare (salience -3))
  (candidate (id ?id) (shape "small-io"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "That is a small part of the run, or of another finding."))))

; A contended lock also wakes and puts to sleep, so this must gain more than the lock's own fix.
(defrule fine-granularity
  (declare (salience 40))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "sync") (gain ?gain) (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work))))
  (not (finding (candidate ?id)))
  (not (and (finding (candidate ?lock) (kind "lock_contention")) (candidate (id ?lock) (gain ?more&:(> ?more ?gain)))))
  =>
  (assert-fine-granularity ?c "fine-granularity"))

(defrule tiny-messages
  (declare (salience 40))
  (run (cores ?cores) (threads ?threads))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "transfer") (small 1.0) (call ?call) (count ?count) (bytes-each ?bytes)
                   (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work))))
  (not (finding (candidate ?id)))
  ; With too few cores, a slow call was waiting for its partner to get one.
  (test (or (<= ?threads ?cores) (< ?cost (/ ?*longest-wake* ?*wake-over-poll*))))
  =>
  (assert (finding (candidate ?id) (kind "fine_granularity") (rule "tiny-messages")
    (summary "The ranks communicate too often for the work that they do in between.")
    (remedy "Sending in larger batches")
    (explanation (str-cat "There are " (count ?count) " small MPI calls, above all " ?call
                          (either (> ?bytes 0) (str-cat " with " (bytes ?bytes)) "") ". Each costs " (cost-against-work ?c)))
    (advice (if (or (has ?call "Test") (has ?call "probe")) then (str-cat "call " ?call " less often, and pack more into each message.")
             else (str-cat "pack about " (batch-size ?c) " of these into one call, with a buffer or a derived datatype"
                           (either (has ?call "educe") ", or reduce only every so many steps." ".")))))))

(defrule synchronising-is-no-finding
  (declare (salience -3))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "sync") (cost-each ?cost) (work-each ?work))
  =>
  (give-reason ?id (either (> ?cost (* ?*fine-grain* ?work))
    "Those wake-ups follow from the contended lock."
    (str-cat "Each round costs " (seconds ?cost) ", which is little beside its " (seconds ?work) " of work."))))
