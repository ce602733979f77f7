; Remedies: changes to the command or its environment that may mend a finding with no rebuild. --try runs them. None may
; weaken durability or change results.

; Each of `set` is NAME=VALUE. It replaces the value of the command's option or variable of that name, or else is put into
; the environment. Those of one remedy are made together.
(deftemplate remedy (slot candidate) (multislot set))

; An option or a variable of the command. `number` is -1 unless the value is one.
(deftemplate command-setting (slot name) (slot text) (slot number))

; A variable that counts as a setting if the program inherits it.
(deftemplate known-variable (slot name))

(deffacts known-variables
  (known-variable (name "OMP_NUM_THREADS")) (known-variable (name "OPENBLAS_NUM_THREADS")) (known-variable (name "MKL_NUM_THREADS"))
  (known-variable (name "RAYON_NUM_THREADS")) (known-variable (name "GOMAXPROCS")) (known-variable (name "OMP_WAIT_POLICY")))

(deffunction names-threads (?name)
  (foreach ?word (create$ "thread" "jobs" "workers" "parallel" "procs" "cores" "cpus" "ntomp" "ntmpi")
    (if (has (lowcase ?name) ?word) then (return TRUE)))
  FALSE)

(deffunction is-thread-letter (?name)
  (member$ ?name (create$ "-t" "-T" "-j" "-J" "-p" "-P" "-w" "-nt" "-@")))

; A letter can mean many things, such as a seed. So it counts only if it is the one setting that could be the number of
; threads which the run had.
(deffunction counts-threads (?name ?number)
  (bind ?run (nth$ 1 (find-fact ((?run run)) TRUE)))
  (and (>= ?number 1) (<= ?number (slot-of ?run locations))
       (or (names-threads ?name)
           (and (is-thread-letter ?name)
                (not (any-factp ((?s command-setting))
                       (and (neq ?s:name ?name) (>= ?s:number ?number) (<= ?s:number (slot-of ?run locations))
                            (or (names-threads ?s:name) (is-thread-letter ?s:name)))))))))

(deffunction propose-remedy (?id $?changes)
  (assert (remedy (candidate ?id) (set ?changes))))

(deffunction set-to (?name ?number)
  (str-cat ?name "=" (round (max 1 ?number))))

(defrule more-threads
  (run (cores ?cores) (ranks ?ranks))
  (finding (candidate ?id) (kind "idle_cores"|"slow_stage"|"serial_section"|"load_imbalance"))
  (command-setting (name ?name) (number ?number&:(< (* ?number (max 1 ?ranks)) ?cores)))
  (test (counts-threads ?name ?number))
  =>
  (propose-remedy ?id (set-to ?name (div ?cores (max 1 ?ranks)))))

(defrule threads-to-fit-the-cores
  (run (cores ?cores) (threads ?threads))
  (finding (candidate ?id) (kind "oversubscription") (rule ~"bound-to-too-few-cores"))
  (command-setting (name ?name) (number ?number&:(> ?number 1)))
  (test (counts-threads ?name ?number))
  =>
  ; Threads that get too little of a core to count as working are not in ?threads.
  (propose-remedy ?id (set-to ?name (/ (* ?number ?cores) (max ?threads ?number)))))

(defrule ranks-to-fit-the-cores
  (run (cores ?cores) (ranks ?ranks&:(> ?ranks ?cores)))
  (finding (candidate ?id) (kind "oversubscription"))
  (command-setting (name ?name&"-n"|"-np"|"--np"|"--ntasks") (number ?ranks))
  =>
  (propose-remedy ?id (set-to ?name ?cores))
  (propose-remedy ?id "OMPI_MCA_mpi_yield_when_idle=1"))

(defrule fewer-threads
  (finding (candidate ?id) (kind "lock_contention"|"fine_granularity"|"wakeups"|"true_sharing"|"false_sharing"|"work_inflation"))
  (command-setting (name ?name) (number ?number&:(> ?number 1)))
  (test (counts-threads ?name ?number))
  =>
  (propose-remedy ?id (set-to ?name (/ ?number 2))))

(defrule fewer-threads-in-libraries
  (have (what "command-settings"))
  (run (cores ?cores) (openmp-processes ?processes))
  (finding (candidate ?id) (kind "oversubscription") (rule ~"bound-to-too-few-cores"))
  (candidate (id ?id) (module ?module) (beneath ?beneath))
  =>
  (if (or (is-blas ?module) (is-blas ?beneath) (any-factp ((?pool pool)) (is-blas ?pool:library))) then
    (propose-remedy ?id "OPENBLAS_NUM_THREADS=1" "MKL_NUM_THREADS=1" "BLIS_NUM_THREADS=1"))
  (if (> ?processes 0) then
    (propose-remedy ?id (set-to "OMP_NUM_THREADS" (div ?cores ?processes)))
    (propose-remedy ?id "OMP_WAIT_POLICY=passive")))

(defrule looser-binding
  (have (what "command-settings"))
  (finding (candidate ?id) (rule "bound-to-too-few-cores"))
  (candidate (id ?id) (in-job ?in-job))
  =>
  (if (= ?in-job 1) then (propose-remedy ?id "--bind-to=none" "-bind-to=none" "OMPI_MCA_hwloc_base_binding_policy=none"))
  (propose-remedy ?id "OMP_PROC_BIND=spread" "OMP_PLACES=threads"))

(defrule a-core-for-each-thread
  (have (what "command-settings"))
  (finding (candidate ?id) (kind "work_inflation"))
  =>
  (propose-remedy ?id "OMP_PROC_BIND=spread" "OMP_PLACES=cores"))

(defrule another-schedule
  (have (what "command-settings"))
  (finding (candidate ?id) (kind ?kind&"load_imbalance"|"serial_section"|"fine_granularity"|"lock_contention"))
  (candidate (id ?id) (construct ?construct) (object-type ?type))
  (or (test (eq ?construct "schedule(runtime)")) (exists (command-setting (name "OMP_SCHEDULE"))))
  =>
  (if (eq ?kind "fine_granularity") then (propose-remedy ?id "OMP_SCHEDULE=static") else (propose-remedy ?id "OMP_SCHEDULE=dynamic"))
  (propose-remedy ?id (either (eq ?type "ordered section") "OMP_SCHEDULE=static,1" "OMP_SCHEDULE=guided")))

(defrule spin-at-barriers
  (finding (candidate ?id) (kind "fine_granularity"))
  (candidate (id ?id) (construct ~""))
  (command-setting (name "OMP_WAIT_POLICY") (text ?policy&:(eq (lowcase ?policy) "passive")))
  =>
  (propose-remedy ?id "OMP_WAIT_POLICY=active"))

(defrule keep-memory
  (have (what "command-settings"))
  (finding (candidate ?id) (kind "page_faults"))
  (candidate (id ?id) (pattern ?pattern&~"mapped each time"))
  =>
  (if (neq ?pattern "first touch") then
    (propose-remedy ?id "MALLOC_MMAP_MAX_=0" "MALLOC_TRIM_THRESHOLD_=1073741824" "MALLOC_TOP_PAD_=67108864"))
  (if (not (has ?pattern "again")) then (propose-remedy ?id "GLIBC_TUNABLES=glibc.malloc.hugetlb=1")))

(defrule more-arenas
  (have (what "command-settings"))
  (run (locations ?threads))
  (finding (candidate ?id) (kind "lock_contention"))
  (candidate (id ?id) (object ?object&:(has ?object "malloc's arenas")))
  =>
  (propose-remedy ?id (set-to "MALLOC_ARENA_MAX" (+ ?threads 1))))

; Open MPI has no progress thread for shared memory, but sends a message at once if it is below its eager limit.
(defrule mpi-progress
  (have (what "command-settings"))
  (finding (candidate ?id) (rule "transfer-makes-no-progress"))
  =>
  (propose-remedy ?id "OMPI_MCA_btl_vader_eager_limit=1048576" "OMPI_MCA_btl_vader_max_send_size=1048576"
               "OMPI_MCA_btl_vader_segment_size=268435456")
  (propose-remedy ?id "MPIR_CVAR_ASYNC_PROGRESS=1"))
