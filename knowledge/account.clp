; The verdict. Culprit divides the cores' time, and lists as waste all wall time in which a core that the program could have
; used was not doing its work. Findings claim their part of that first, and then the candidates that were dismissed with a
; reason. What is left comes here as `loss` facts, each of which is either explained or not. A notable one that is not makes
; the verdict "unexplained".

; The states of waste that a fix of each shape is about, in the order in which it claims them.
(deftemplate claims (slot shape) (multislot states))

(deffacts claims
  (claims (shape "lock") (states "waiting" "synchronising" "kernel" "scattered" "no-core" "absent" "blocked"))
  (claims (shape "transaction") (states "waiting" "synchronising" "scattered" "absent"))
  (claims (shape "excess") (states "waiting" "absent" "scattered"))
  (claims (shape "stage") (states "waiting" "absent" "io" "synchronising" "scattered"))
  (claims (shape "pattern") (states "waiting" "absent" "synchronising" "transfers" "scattered"))
  (claims (shape "call") (states "io" "sleep" "waiting" "served" "absent"))
  (claims (shape "sync") (states "synchronising" "waiting" "kernel" "scattered" "no-core" "absent"))
  (claims (shape "transfer") (states "transfers" "waiting" "scattered"))
  (claims (shape "spin") (states "spinning" "waiting" "no-core"))
  (claims (shape "polling") (states "waiting" "no-core" "transfers" "synchronising"))
  (claims (shape "binding") (states "no-core" "waiting" "absent"))
  (claims (shape "faults") (states "page-faults" "kernel" "blocked" "waiting"))
  (claims (shape "sharing") (states "waiting" "absent"))
  (claims (shape "progress") (states "waiting" "transfers" "scattered"))
  (claims (shape "overlap") (states "waiting" "absent" "spare-cores" "idle"))
  (claims (shape "small-io") (states "synchronising" "waiting" "kernel" "io"))
  (claims (shape "starts") (states "page-faults" "kernel" "synchronising" "waiting" "scattered" "served" "absent"))
  (claims (shape "serialising") (states "page-faults" "io" "kernel" "synchronising" "waiting" "blocked" "scattered" "absent" "idle"))
  (claims (shape "repeated") (states "kernel" "page-faults" "blocked" "io" "waiting"))
  (claims (shape "pipe") (states "waiting" "absent" "scattered"))
  (claims (shape "file-lock") (states "kernel" "io"))
  (claims (shape "read-lock") (states "synchronising" "waiting" "absent"))
  (claims (shape "starved") (states "starved" "ranks" "launch-latency"))
  (claims (shape "exposed") (states "exposed" "starved" "ranks"))
  (claims (shape "straggler") (states "ranks"))
  (claims (shape "inflation") (states))
  (claims (shape "turns") (states "spare-cores" "blocked" "absent"))
  (claims (shape "cores") (states "spare-cores" "waiting" "served" "absent" "idle"))
  ; Those that the findings' combined gain may also come from.
  (claims (shape "any") (states "waiting" "io" "sleep" "synchronising" "transfers" "page-faults" "absent" "no-core" "scattered"
                                "spinning" "kernel" "blocked" "idle" "served" "starved" "ranks" "exposed")))

(deffunction in-place (?loss)
  (bind ?call (slot-of ?loss call))
  (bind ?place (slot-of ?loss place))
  (if (eq ?place "") then (return ""))
  (str-cat " in " (either (or (eq ?call "") (eq ?call ?place)) "" (str-cat ?call " at ")) ?place))

(deffunction beside-place (?loss)
  (either (eq (slot-of ?loss place) "") "" (str-cat ", beside " (slot-of ?loss place))))

; "Thread 2 waits", or "A thread waits" if the loss is on no particular one.
(deffunction who-does (?loss ?one ?many)
  (if (eq (slot-of ?loss who) "") then (return (str-cat "A thread " ?one)))
  (str-cat (capital (slot-of ?loss who)) " " (plural (slot-of ?loss how-many) ?one ?many)))

(deffunction judge-loss (?loss ?wall ?explained ?what ?reason)
  (bind ?seconds (slot-of ?loss seconds))
  (if (< ?seconds (* ?*least-cost* ?wall)) then (return))
  (bind ?notable (> ?seconds (* ?*least-loss-share* ?wall)))
  (assert (judged-loss (candidate (slot-of ?loss candidate)) (state (slot-of ?loss state)) (seconds ?seconds) (what ?what) (reason ?reason)
                       (explained (either ?explained 1 0)) (notable (either ?notable 1 0))))
  (if (and ?notable (not ?explained)) then
    (assert (note (order 33) (blinds 1) (text (str-cat ?what ", for " (percent (/ ?seconds ?wall)) " of the run. " ?reason))))))

; A run that hung, is too short, or shows no waits has its own verdict.
(defrule account-holds
  (account)
  (run (span ?wall&:(> ?wall 0)) (imported ?imported) (has-dependencies 1.0) (one-thread 0.0))
  (test (or (= ?imported 1) (>= ?wall ?*shortest-run*)))
  (not (hang))
  =>
  (assert (judging (wall ?wall))))

(defrule judge-dismissed-candidate
  (judging (wall ?wall))
  ?loss <- (loss (candidate ?id&:(>= ?id 0)))
  ?c <- (candidate (id ?id))
  (dismissed (candidate ?id) (reason ?reason) (explained ?explained))
  (not (judged-loss (candidate ?id)))
  =>
  (judge-loss ?loss ?wall (<> ?explained 0) (describe-candidate ?c) ?reason))

; Each of their waits has a reason, but a client that asks again at once should not leave the cores idle.
(defrule client-and-server-take-turns
  (declare (salience -6))
  (judging (wall ?wall))
  (run (requests-at-once 1.0) (is-paced 0.0) (cores ?cores&:(> ?cores 1))
       (busy-cores ?busy&:(> ?busy ?*notable-share*)&:(< ?busy ?*turn-taking-cores*)))
  (not (finding))
  (not (judged-loss (explained 0) (notable 1)))
  =>
  (assert (loss (state "turns") (seconds (* ?wall (- 1 (/ ?busy 2)))))))

; Whether the clients could ask for more at once is not in the run, so this is neither a finding nor clear.
(defrule requests-outweigh-their-work
  (declare (salience -7))
  (judging (wall ?wall))
  (run (is-paced 0.0) (request-share ?share&:(> ?share ?*most-request-share*)) (busy-cores ?busy&:(> ?busy ?*saturated*)))
  (not (finding))
  (not (judged-loss (explained 0) (notable 1)))
  =>
  (assert (loss (state "requests") (seconds (* ?wall ?share)))))

(defrule judge-requests
  (judging (wall ?wall))
  ?loss <- (loss (state "requests"))
  =>
  (judge-loss ?loss ?wall FALSE "The server spends most of its time receiving requests and sending replies"
    "Culprit cannot tell whether its clients could pipeline them, or ask for more in each. If so, that would save most of it."))

(defrule judge-turns
  (judging (wall ?wall))
  ?loss <- (loss (state "turns"))
  =>
  (judge-loss ?loss ?wall FALSE "The server and its client keep only about one core busy between them"
    "Have more requests under way, or more in each, and as many workers to serve them."))

(defrule judge-explained-waste
  (judging (wall ?wall))
  ?loss <- (loss (state ?state&"start-up"|"outside"|"served"|"measuring"|"other-programs"|"scattered"|"transfers"|"page-faults"))
  =>
  (bind ?place (in-place ?loss))
  (bind ?words (switch ?state
    (case "start-up" then (create$ "MPI starts and stops" "That takes the same time in a longer run."))
    (case "outside" then (create$ (str-cat (who-does ?loss "waits" "wait") ?place)
                                  "That is for the next request, or for a user outside the recording, which is idle time and no loss of the program's."))
    (case "served" then (create$ (str-cat (who-does ?loss "waits" "wait") ?place " while a core is idle")
                                 "A server is working on their requests. More of those at once would keep the cores busy."))
    (case "measuring" then (create$ "Culprit measures" "The program does not pay that when it runs alone."))
    (case "other-programs" then (create$ "Other programs have the cores" "The threads wait for them, through no fault of the program's."))
    (case "scattered" then (create$ (str-cat (who-does ?loss "waits" "wait") " at many places") "No one cause has enough of it for a fix."))
    (case "transfers" then (create$ (str-cat (who-does ?loss "passes" "pass") " messages" ?place)
                                    "That is mostly off the critical path, so faster transfers would gain little."))
    (case "page-faults" then (create$ (str-cat (who-does ?loss "has" "have") " page faults" ?place)
                                      "That is mostly off the critical path, so doing without would gain little."))))
  ; So much cannot be off the critical path. The replay is held back by a wait that it cannot shorten.
  (if (and (member$ ?state (create$ "page-faults" "transfers")) (> (slot-of ?loss seconds) (* ?*most-off-path-share* ?wall))
           (not (any-factp ((?f finding)) TRUE))) then
    (return (judge-loss ?loss ?wall FALSE (nth$ 1 ?words) "The replay gains little without that, but it may lack a dependency. Treat it as a loss.")))
  (judge-loss ?loss ?wall TRUE (nth$ 1 ?words) (nth$ 2 ?words)))

; A team may be smaller than the machine by choice. But a run that is hardly parallel at all, with no finding to say why, is not clear.
; A timer decides how much its callbacks run, so a fair part of the work in those is as parallel as the program chose to be.
(defrule judge-spare-cores
  (judging (wall ?wall))
  (run (cores ?cores) (busy-cores ?busy) (callback-cores ?callbacks) (imported ?imported))
  ?loss <- (loss (state "spare-cores"))
  =>
  (bind ?is-chosen (or (= ?imported 1) (>= ?busy ?*least-parallel-cores*) (< ?busy ?*saturated*) (> ?callbacks ?*alone-share*)
                       (any-factp ((?f finding)) TRUE)))
  (judge-loss ?loss ?wall ?is-chosen (str-cat "Some of the " (cores ?cores) " have no thread to run")
    (either ?is-chosen "The program has fewer threads with work than that. If it can use more, give it more."
            "About one core is busy, and Culprit cannot tell whether that work could be divided. Start with the busiest thread.")))

; Every program loads and reads before it starts its workers. That is explained if it is a small part, and all of it has a name.
(defrule judge-absent-workers
  (judging (wall ?wall))
  (run (unnamed-path ?unnamed) (is-paced ?is-paced))
  ?loss <- (loss (state "absent") (seconds ?seconds))
  =>
  ; Under a paced load the critical path is idle by design.
  (bind ?is-start (and (<= ?seconds (* ?*notable-share* ?wall)) (or (= ?is-paced 1) (<= ?unnamed ?*notable-share*))))
  (judge-loss ?loss ?wall ?is-start "A core is idle while workers have not yet started, or have already ended"
    (either ?is-start "One thread works alone then, as a program does to start and to end. The critical path says on what."
            "Culprit cannot see what they would have had to do. Look at what runs alone at the start and at the end.")))

; With a server's clients in the recording, every wait for it is seen, so a sleep that is no finding holds none of them up.
(deffunction is-serving (?state ?call ?place)
  (and (or (any-factp ((?run run)) (> (+ ?run:requests-at-once ?run:request-share) 0)) (and (eq ?state "sleep") (is-idle-server)))
       (or (eq ?state "sleep")
           (and (member$ ?state (create$ "io" "synchronising"))
                (or (has ?call "send") (has ?call "recv") (has ?call "poll") (has ?call "select")
                    (any-factp ((?c candidate)) (and (eq ?c:shape "sync") (eq ?c:object-type "socket") (eq ?c:place ?place))))))))

(defrule judge-unexplained-waste
  (judging (wall ?wall))
  ?loss <- (loss (state ?state&"waiting"|"idle"|"blocked"|"spinning"|"synchronising"|"io"|"sleep"))
  =>
  (bind ?place (in-place ?loss))
  (if (is-serving ?state (slot-of ?loss call) (slot-of ?loss place)) then
    (return (judge-loss ?loss ?wall TRUE (str-cat (who-does ?loss "is" "are") ?place)
      (either (eq ?state "sleep") "No request waits for that sleep." "That is the passing of requests and replies, which is ordinary work."))))
  (bind ?words (switch ?state
    (case "waiting" then (create$ (str-cat (who-does ?loss "waits" "wait") ?place " while a core is idle")
      "No fix that Culprit knows wins that back in the replay. 'culprit explain' lists what the waits are blamed on."))
    (case "idle" then (create$ (str-cat (who-does ?loss "waits" "wait") ?place " while a core is idle")
      "Culprit cannot see who ends those waits. If it is another part of the program, that part holds the run up; start with the busiest thread."))
    (case "blocked" then (create$ (str-cat (who-does ?loss "is" "are") " blocked outside any call that Culprit sees" (beside-place ?loss))
      "Those waits were too rare or too brief for Culprit to see where they are; 'strace -f -c' would name the calls."))
    (case "spinning" then (create$ (str-cat (who-does ?loss "is" "are") " in a spin wait" (either (eq ?place "") "" (str-cat " in " (slot-of ?loss place))))
      "That counts as idle, not as work, but Culprit cannot see whom it waits for: the thread does nothing else, nobody is at work meanwhile, or the threads outnumber the cores."))
    (case "synchronising" then (create$ (str-cat (who-does ?loss "synchronises" "synchronise") ?place)
      "No fix that Culprit knows wins that back in the replay. It may be a lock inside a library."))
    (case "io" then (create$ (str-cat (who-does ?loss "blocks" "block") ?place " while a core is idle")
      "The replay gains less than that from free I/O, since another thread's wait is as long and Culprit cannot see who ends it."))
    (case "sleep" then (create$ (str-cat (who-does ?loss "sleeps" "sleep") ?place " while a core is idle")
      "If that is polling, wait on a condition variable or an event instead. Culprit cannot see what the sleep is for."))))
  (judge-loss ?loss ?wall FALSE (nth$ 1 ?words) (nth$ 2 ?words)))

; System calls are work. But much of them beside blocking that no wrapper saw is how a lock in libc looks, and a program that
; does little else may well be spinning in there.
(defrule judge-kernel-time
  (judging (wall ?wall))
  ?loss <- (loss (state "kernel") (seconds ?seconds))
  =>
  (bind ?blocks (any-factp ((?l loss)) (and (eq ?l:state "blocked") (> ?l:whole (* ?*least-cost* ?wall)))))
  (bind ?is-placed (neq (slot-of ?loss place) "" "(kernel)"))
  (bind ?is-work (<= ?seconds (* (either ?blocks ?*ordinary-kernel-share* (either ?is-placed 1 ?*most-kernel-share*)) ?wall)))
  (judge-loss ?loss ?wall ?is-work (str-cat (who-does ?loss "is" "are") " in the kernel" (either ?is-placed (str-cat "," (in-place ?loss)) ""))
    (str-cat (either ?is-work "That is work in system calls, with no sign of contention."
                     "Culprit does not wrap those system calls, so it cannot tell work from contention.")
             (either ?is-placed "" " --sampler timer names their callers."))))

; Threads that outnumber the cores take turns on them. The scheduler leaves a core idle meanwhile only by chance, or by a binding.
(defrule judge-time-with-no-core
  (judging (wall ?wall))
  (run (throttled ?throttled))
  ?loss <- (loss (state "no-core"))
  =>
  (judge-loss ?loss ?wall TRUE (str-cat (who-does ?loss "waits" "wait") " for a core while another is idle")
    (either (> ?throttled 0) "A CPU quota holds them back." "The scheduler is slow to move or to wake them. Fewer threads, or binding each to a core, would spare that.")))

; Unless the whole program was waiting for the world outside, or its clients set the pace, a path that nobody can name may hide any loss.
; But where the program's own work fills the cores, that sets the run time.
(defrule critical-path-is-unnamed
  (declare (salience -6))
  (judging (wall ?wall))
  (run (unnamed-path ?unnamed) (busy-cores ?busy) (is-paced 0.0) (gpus 0.0) (wall ?whole)
       (cores ?cores) (working-cores ?working&:(not (fills-cores ?working ?cores))))
  (not (finding))
  (not (judged-loss (explained 0) (notable 1)))
  =>
  (bind ?excused 0)
  (do-for-all-facts ((?l loss)) (eq ?l:state "start-up") (bind ?excused (+ ?excused (/ ?l:whole ?whole))))
  (do-for-all-facts ((?l loss)) (eq ?l:state "outside") (bind ?excused (+ ?excused (min (/ ?l:whole ?wall) (max 0 (- 1 ?busy))))))
  (if (> (- ?unnamed ?excused) ?*mostly*) then
    (assert (loss (state "critical-path") (seconds (* ?wall (- ?unnamed ?excused)))))))

(defrule judge-unnamed-path
  (judging (wall ?wall))
  ?loss <- (loss (state "critical-path"))
  =>
  (judge-loss ?loss ?wall FALSE "The critical path is idle or has no name"
    "The run's end waits for something that Culprit cannot follow, such as a timer or a device, so it cannot say what sets the run time."))

; Threads that take turns on one core seldom wait for one another, so a loss can hide there. Only a finding that is
; larger than what other programs took stands out from it.
(defrule machine-busy
  (judging (wall ?wall))
  (account (combined-gain ?gain))
  (loss (state "other-programs") (whole ?taken&:(> ?taken (* ?*notable-share* ?wall))))
  =>
  (assert (note (order 37) (blinds (either (> ?taken (* ?*claim-reach* ?gain)) 1 0))
    (text "The threads often had to wait for a core, perhaps because the machine was busy. That can hide or mimic a loss; an idle machine is surer."))))

(defrule no-finding
  (declare (salience -20))
  (account)
  (run (wall ?wall) (cores ?cores) (busy-cores ?busy) (threads ?threads) (top-function ?function) (top-gain ?gain)
       (imported ?imported) (has-dependencies 1.0) (is-paced ?is-paced) (span ?span) (gpus ?gpus) (gpu-share ?gpu-share))
  (not (finding))
  =>
  (bind ?usage (str-cat (format nil "%.1f" (min ?busy ?cores)) " of " (cores ?cores)))
  (bind ?subject (either (< ?span (* (- 1 ?*least-loss-share*) ?wall))
    (str-cat "In the " (seconds ?span) (either (> ?gpus 0) " after its warm-up" " between MPI_Init and MPI_Finalize") ", it") "It"))
  (assert (verdict
    (text (if (any-factp ((?h hang)) TRUE) then "It hung."
           else (if (and (< ?wall ?*shortest-run*) (= ?imported 0)) then "That is too short to diagnose."
           else (if (any-factp ((?l judged-loss)) (and (= ?l:explained 0) (= ?l:notable 1))) then (str-cat ?subject " loses time that Culprit cannot explain.")
           else (if (any-factp ((?n note)) (= ?n:blinds 1)) then "No loss was found, but not everything could be seen."
           else (if (> ?gpus 0) then (str-cat ?subject " keeps its GPU" (plural ?gpus "" "s") " at work for " (percent ?gpu-share) " of the time.")
           else (if (< ?busy ?*notable-share*) then (str-cat ?subject " was mostly idle, and loses nothing to waiting.")
           else (str-cat ?subject " keeps " ?usage " busy and loses nothing worth fixing to waiting."))))))))
    (outlook (either (and (neq ?function "") (= ?gpus 0) (= ?is-paced 0) (>= ?gain (max ?*least-gain* (* ?*least-gain-share* ?wall))))
                     (str-cat "Making " ?function " twice as fast would save about " (seconds ?gain) " (" (percent (/ ?gain (max ?wall 1e-9))) ").")
                     "")))))
