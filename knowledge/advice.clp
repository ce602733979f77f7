; Advice that overrides that of a finding's kind: where the time is in a library's call that has a fix of its own, and where
; the code is not the user's to change.

; `marks` are parts of the names of the functions or files beneath the site. With a `lock`, that is what its lock is called.
(deftemplate library-cost (multislot marks) (slot lock (default "")) (slot advice))

(deffacts library-costs
  (library-cost (marks "dlopen" "dlclose" "dlsym")
    (advice "open each library and look each symbol up once, and keep the result. The loader serves one thread at a time."))
  (library-cost (marks "std::locale") (lock "the lock on the C++ library's global locale")
    (advice "every new stream or regex copies the global locale. Keep one for each thread and reuse it, or use std::to_chars and std::from_chars."))
  (library-cost (marks "_Sp_locker" "_Sp_atomic") (lock "the lock behind the atomic operations on a shared_ptr")
    (advice "load the shared_ptr once for a batch of work, or keep a copy in each thread and refresh it when a version number changes."))
  (library-cost (marks "libatomic") (lock "the lock behind an atomic that is too large to be lock-free")
    (advice "make the atomic 8 bytes or less, such as a pointer or an index, or let each thread keep a copy."))
  (library-cost (marks "_Unwind_" "__cxa_throw") (lock "the lock of the exception unwinder")
    (advice "return a status in place of throwing on the usual path. With glibc 2.35 and GCC 12 or later, the unwinder takes no lock."))
  (library-cost (marks "synchronized_pool_resource") (lock "the lock of a synchronized_pool_resource")
    (advice "give each thread an unsynchronized_pool_resource of its own.")))

(deffunction library-cost-of (?c)
  (bind ?beneath (str-cat (slot-of ?c beneath) (either (eq (slot-of ?c shape) "lock") (slot-of ?c symptom-beneath) "")))
  (do-for-all-facts ((?cost library-cost)) TRUE
    (foreach ?mark ?cost:marks (if (has ?beneath ?mark) then (return ?cost))))
  FALSE)

(deffunction name-lock (?c)
  (bind ?cost (library-cost-of ?c))
  (if (and ?cost (neq (slot-of ?cost lock) "") (not (has (slot-of ?c object) "loader"))) then (slot-of ?cost lock) else (slot-of ?c object)))

; "both threads", or "all 8 threads".
(deffunction all-of (?count ?things)
  (str-cat (either (= ?count 2) "both" (str-cat "all " (format nil "%g" ?count))) " " ?things))

(deffunction is-allocator (?call)
  (member$ ?call (create$ "free" "cfree" "malloc" "calloc" "realloc" "munmap" "mmap" "brk" "madvise" "_int_free" "_int_malloc")))

; What can be turned from outside, for each kind whose usual advice is to change the code.
(deffunction knobs-for (?kind ?c)
  (bind ?is-rank (eq (slot-of ?c unit) "rank"))
  (switch ?kind
    (case "load_imbalance" then (either ?is-rank
      "look for its options that divide the input among the ranks: the decomposition, the block size, or dynamic load balancing."
      "look for its options for the size of its blocks, batches or jobs, and make them smaller; or put the largest input first."))
    (case "serial_section" then (either ?is-rank
      "look for its options that divide the input among the ranks, such as the decomposition or the block size, or run fewer ranks."
      "look for an option that makes this step parallel or divides the input more finely, or run several inputs at once."))
    (case "slow_stage" then "look for an option that gives this stage more threads or less to do, or put a parallel program in its place.")
    (case "lock_contention" then "look for an option for shards, partitions or instances, or try fewer threads in more processes.")
    (case "fine_granularity" then (either (eq (slot-of ?c shape) "starts")
      "change what you ask of it: more inputs for each command, or connections that stay open."
      "look for its options for the size of its batches or buffers, or try fewer threads."))
    (case "page_faults" then (either (eq (slot-of ?c pattern) "first touch") "set GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
                                     "set MALLOC_MMAP_MAX_=0 and MALLOC_TRIM_THRESHOLD_=1073741824."))
    (default FALSE)))

(deffunction better-advice (?finding ?c)
  (bind ?kind (slot-of ?finding kind))
  (bind ?cost (library-cost-of ?c))
  (if (and ?cost (member$ ?kind (create$ "lock_contention" "true_sharing" "page_faults" "serial_section" "load_imbalance" "idle_cores")))
    then (return (slot-of ?cost advice)))
  (if (and (is-allocator (slot-of ?c call)) (member$ ?kind (create$ "serial_section" "load_imbalance"))) then
    (return (str-cat "that time goes to " (slot-of ?c call) ", which more threads would not speed up. Allocate the memory once and reuse it.")))
  (bind ?knobs (knobs-for ?kind ?c))
  (if (and ?knobs (= (slot-of ?c has-line) 0) (= (slot-of ?c imported) 0) (neq (slot-of ?c module) "")) then
    (return (str-cat (slot-of ?finding advice) " If " (slot-of ?c module) " is not yours to change, " ?knobs)))
  (slot-of ?finding advice))

(deftemplate advised (slot candidate))

(defrule fit-advice-to-the-code
  (declare (salience -7))
  ?finding <- (finding (candidate ?id))
  ?c <- (candidate (id ?id))
  (not (advised (candidate ?id)))
  =>
  (assert (advised (candidate ?id)))
  (modify ?finding (advice (better-advice ?finding ?c))))
