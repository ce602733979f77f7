; What differs for programs in Python, Java or JavaScript: what is start-up, what a collector's pause is called, and the words of the advice.

(defrule start-up-is-no-finding
  (declare (salience 95))
  (run (start-up-share ?share))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape ~"starts") (gain ?gain&:(< ?gain ?*least-start-up-gain*)) (function ?function) (beneath ?beneath))
  (test (or (> ?share ?*mostly*) (eq ?function "(start-up)") (has ?beneath "(start-up)")))
  =>
  (dismiss ?worthwhile "That is start-up, such as importing, which takes no longer in a longer run."))

; However long it takes, more threads would not share it.
(defrule start-up-is-no-serial-section
  (declare (salience 95))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "excess"|"cores"|"turns"|"stage") (function ?function) (beneath ?beneath))
  (test (or (eq ?function "(start-up)") (has ?beneath "(start-up)")))
  =>
  (dismiss ?worthwhile "That is start-up, such as importing, which threads cannot share. Only loading less would shorten it."))

(defrule naming-code-is-measuring
  (declare (salience 95))
  ?worthwhile <- (worthwhile (candidate ?id))
  (candidate (id ?id) (object ?object))
  (test (or (has ?object "v8::internal::GetFileMutex") (and (has ?object "/jit-") (has ?object ".dump"))))
  =>
  (dismiss ?worthwhile "That is V8 writing the names of its code for Culprit. The program does not pay it when it runs alone."))

(defrule collection-pauses
  (declare (salience 62))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "call") (function "(garbage collection)") (who ?who) (how-many ?threads) (in-calls ?time))
  =>
  (assert (finding (candidate ?id) (kind "blocking_call") (rule "collection-pauses")
    (summary "The garbage collector holds the run up with its pauses.")
    (remedy "Doing without those pauses")
    (explanation (str-cat (capital ?who) (plural ?threads " stands" " stand") " still for " (seconds ?time) ":"))
    (advice "allocate less or keep less alive, give the heap more room (-Xmx, -Xmn), or choose a collector that works beside the program."))))

(deffunction pickling-advice ()
  (str-cat "that time goes to pickling. Pass buffers instead: multiprocessing.shared_memory, or with mpi4py the capitalised methods "
           "such as Send and Bcast. Or send less, such as a file's name in place of its data."))

; Small messages cost by their number, and large ones by their size.
(defrule serialising
  (declare (salience 85))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "serialising") (who ?who) (how-many ?threads) (lost ?lost) (count ?count) (small ?small))
  =>
  (bind ?is-fine (and (> ?count ?*many-calls*) (= ?small 1)))
  (assert (finding (candidate ?id) (kind (either ?is-fine "fine_granularity" "communication")) (rule "serialising")
    (summary (either ?is-fine "The tasks and results that pass between processes are too small for what each costs."
                     "Copying objects between processes takes time."))
    (remedy (either ?is-fine "Passing them in larger batches" "Making those copies free"))
    (explanation (str-cat (capital ?who) (plural ?threads " spends " " spend ") (seconds ?lost) " pickling, sending and unpickling"
                          (either (or (is-attached) (= ?count 0)) "." (str-cat ", in " (count ?count) " writes."))))
    (lead-in "The time goes to:")
    (advice (either ?is-fine "give map or imap a larger chunksize, put lists of items on a queue, and update a Manager's objects in bulk."
                    (pickling-advice))))))

(defrule serialising-explains-its-parts
  (declare (salience 84))
  (finding (candidate ?root) (rule "serialising"))
  (candidate (id ?root) (gain ?gain))
  ?worthwhile <- (worthwhile (candidate ?other&~?root))
  (candidate (id ?other) (serialises 1.0) (gain ?own&:(< ?own (* ?*comparable-gain* ?gain))))
  =>
  (dismiss ?worthwhile "That is part of copying objects between processes."))

(deffunction python-advice (?kind ?c)
  (bind ?function (slot-of ?c function))
  (bind ?beneath (slot-of ?c beneath))
  (if (eq (slot-of ?c shape) "serialising") then (return FALSE))
  (if (eq (slot-of ?c object-type) "interpreter lock") then
    (return (str-cat "only one thread runs Python code at a time. Run " ?function " in processes (multiprocessing, ProcessPoolExecutor), "
                     "use a free-threaded build of Python, or move its work into a library that releases the lock.")))
  (if (or (has ?beneath "pickle") (has ?beneath "reduction.py") (has (slot-of ?c module) "reduction.py")
          ; Between its calls of MPI, mpi4py does little else.
          (and (has ?beneath "MPI.cpython") (not (has (slot-of ?c call) "MPI_")))) then
    (return (pickling-advice)))
  (if (and (eq ?kind "load_imbalance") (eq (slot-of ?c in-job) 0.0) (eq (slot-of ?c construct) "")) then
    (return (str-cat "hand the calls of " ?function " out in smaller pieces, with chunksize=1 or imap_unordered, and put the longest first.")))
  (if (eq ?kind "oversubscription") then
    (return "give each process fewer threads in its numerical libraries, with OMP_NUM_THREADS, OPENBLAS_NUM_THREADS and MKL_NUM_THREADS."))
  FALSE)

(deffunction java-advice (?kind ?c)
  (if (eq ?kind "false_sharing") then
    (return "let each thread add up in a local variable and store that once, or keep the threads' fields or elements 64 bytes apart."))
  (if (neq ?kind "true_sharing") then (return FALSE))
  (either (has (slot-of ?c beneath) "Random")
    "use ThreadLocalRandom.current(), or give each thread a generator of its own."
    "let each thread keep its own and combine them at the end. For a counter, use LongAdder."))

(deffunction advice-in-its-language (?kind ?c)
  (if (has (slot-of ?c module) ".java") then (return (java-advice ?kind ?c)))
  (if (or (has (slot-of ?c module) ".py") (eq (slot-of ?c module) "<string>") (eq (slot-of ?c object-type) "interpreter lock")) then (return (python-advice ?kind ?c)))
  FALSE)

(defrule advise-in-its-language
  (declare (salience -8))
  ?finding <- (finding (candidate ?id) (kind ?kind) (advice ?old))
  ?c <- (candidate (id ?id))
  (test (neq (advice-in-its-language ?kind ?c) FALSE ?old))
  =>
  (modify ?finding (advice (advice-in-its-language ?kind ?c))))
