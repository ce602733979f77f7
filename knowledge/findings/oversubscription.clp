; More threads than cores is no fault by itself. It costs time when waiters spin, or when threads crowd on a few cores.

(defrule spinning-on-crowded-cores
  (declare (salience 90))
  (run (cores ?cores) (threads ?threads&:(> ?threads ?cores)) (no-core-share ?crowding&:(> ?crowding ?*notable-share*)))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "spin") (lost ?lost) (who ?who) (how-many ?spinners) (module ?module) (beneath ?beneath) (function ?function))
  =>
  (bind ?in-blas (is-blas (str-cat ?module ?beneath)))
  (assert (finding (candidate ?id) (kind "oversubscription") (rule "spinning-on-crowded-cores")
    (summary (str-cat (count ?threads) " threads compete for " (cores ?cores) ", and "
                      (either ?in-blas "those of the BLAS library spin." "they spin while they wait.")))
    (remedy "Fitting the threads to the cores")
    (explanation (str-cat (capital ?who) (plural ?spinners " spins" " spin") " for " (seconds ?lost)
                          ", on cores that the threads with work are waiting for."))
    (lead-in "The spinning is in:")
    (advice (if ?in-blas
              then "set OPENBLAS_NUM_THREADS=1 (or MKL_NUM_THREADS, BLIS_NUM_THREADS), so that only the program's own threads run."
              else (str-cat "run no more threads than the " (cores ?cores) ", or make " ?function " block instead of spinning."))))))

(defrule polling-on-crowded-cores
  (declare (salience 90))
  (run (cores ?cores) (threads ?threads&:(> ?threads ?cores)) (no-core-share ?crowding&:(> ?crowding ?*notable-share*)))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "polling") (lost ?lost) (who ?who) (how-many ?spinners) (call ?call) (unit ?unit))
  =>
  (assert (finding (candidate ?id) (kind "oversubscription") (rule "polling-on-crowded-cores")
    (summary (str-cat (count ?threads) " " ?unit "s compete for " (cores ?cores) ", and they spin while they wait."))
    (remedy (str-cat "Fitting the " ?unit "s to the cores"))
    (explanation (str-cat (capital ?who) (plural ?spinners " spins" " spin") " for " (seconds ?lost) ", most of all in " ?call
                          ", on cores that those with work are waiting for:"))
    (advice (if (has ?call "MPI_")
              then "run no more ranks and threads than there are cores. Under Open MPI, --mca mpi_yield_when_idle 1 softens it."
              else "lower OMP_NUM_THREADS or the num_threads clause to fit the cores, or set OMP_WAIT_POLICY=passive.")))))

; With a core each they would meet in microseconds, so steps this long are not what is wrong.
(defrule meeting-on-crowded-cores
  (declare (salience 90))
  (run (wall ?wall) (cores ?cores) (no-core-share ?crowding))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "sync") (lost ?lost) (object-type "barrier"|"parallel region") (how-many ?threads&:(> ?threads ?cores))
             (cost-each ?cost) (work-each ?work&:(> ?cost (* ?*fine-grain* ?work)))
             (call ?call) (count ?count) (construct ?construct))
  ; Waiting for a core inside a barrier can count as its cost, which then exceeds all the time that the cores had.
  (test (or (> ?crowding ?*notable-share*) (> ?lost (* ?wall ?cores))))
  (test (> (* ?work (/ ?threads ?cores)) (either (eq ?construct "") ?*coarse-step* ?*coarse-openmp-step*)))
  =>
  (assert (finding (candidate ?id) (kind "oversubscription") (rule "meeting-on-crowded-cores")
    (summary (str-cat (count ?threads) " threads compete for " (cores ?cores) ", so they take turns to get through each barrier."))
    (remedy "Fitting the threads to the cores")
    (explanation (str-cat "They reach " ?call " " (count ?count) " times in all. Switching threads makes each cost " (seconds ?cost)
                          ", against " (seconds ?work) " of work:"))
    (advice (either (eq ?construct "") (str-cat "run no more threads than the " (cores ?cores) ".")
                    (str-cat "lower OMP_NUM_THREADS, or the program's own setting, to fit the " (cores ?cores) "."))))))

; The lock is mostly free or held by a thread with no core, so its critical section is not the cause.
(defrule pre-empted-holder
  (declare (salience 90))
  (run (cores ?cores) (threads ?threads&:(> ?threads ?cores)) (no-core-share ?crowding&:(> ?crowding ?*notable-share*)))
  (worthwhile (candidate ?id))
  ?c <- (candidate (id ?id) (shape "lock") (object ?object) (spins ?spins) (held-share ?held) (no-core-share ?pre-empted)
                   (waited ?waited))
  (run (wall ?wall))
  (test (or (> ?pre-empted ?*mostly*) (and (= ?spins 1) (> ?waited (* ?*spin-over-holds* ?cores ?held ?wall)))))
  =>
  (assert (finding (candidate ?id) (kind "oversubscription") (rule "pre-empted-holder") (at-symptom 1)
    (summary (str-cat (count ?threads) " threads compete for " (cores ?cores) ", so the holder of " ?object " loses its core."))
    (remedy "Fitting the threads to the cores")
    (explanation (str-cat (who-waits ?c) ", mostly for a holder that is not running."))
    (advice (str-cat "run no more threads than the " (cores ?cores)
                     (either (= ?spins 1) ", or use a mutex, whose waiters give up their cores." "."))))))

(defrule bound-to-too-few-cores
  (declare (salience 90))
  (run (cores ?cores))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "binding") (who ?who) (how-many ?threads) (seats ?bound&:(> ?threads ?bound))
             (first-core ?core) (lost ?lost) (gain ?gain) (in-job ?in-job) (construct ?construct))
  ; A library that probes the cores binds a thread for a moment. Threads that really share one wait for their turns.
  (test (> ?lost (* ?*mostly* ?gain)))
  =>
  (assert (finding (candidate ?id) (kind "oversubscription") (rule "bound-to-too-few-cores")
    (summary (str-cat (capital ?who) " are all bound to "
                      (either (= ?bound 1) (str-cat "one core (core " (count ?core) ")") (str-cat "the same " (cores ?bound)))
                      ", though the run had " (cores ?cores) "."))
    (remedy "Letting them use every core")
    (explanation (str-cat "They take turns there, and wait " (seconds ?lost) " in all for their turn."))
    (lead-in "They work in:")
    (advice (if (= ?in-job 1) then "give each rank a core for each of its threads: mpirun --map-by slot:PE=N or --bind-to none, or srun --cpus-per-task."
             else (either (neq ?construct "") "check OMP_PLACES, OMP_PROC_BIND and the proc_bind clause: spread the threads, or do not bind them."
                          "give each thread a core of its own in pthread_setaffinity_np or sched_setaffinity, or do not set an affinity."))))))

; The account still has all of the spinning, and the waiting, to answer for.
(defrule cores-are-not-crowded
  (declare (salience -3))
  (candidate (id ?id) (shape ?shape&"spin"|"polling"|"binding"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0)
    (reason (either (eq ?shape "binding") "The bound threads fit their cores, or lose little by taking turns."
                    "It takes little from the threads that have work.")))))
