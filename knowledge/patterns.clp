; What a pattern's model is made of, and how its explanations join findings. The models are in patterns/, and
; docs/patterns.md lists what each structure measures. Formulas are strings of ordinary arithmetic.

; The thresholds that several models share. A formula cannot read a global, so str-cat writes its value in.
(defglobal
  ; A pattern describes a run only if its parts hold this share of the work.
  ?*pattern-covers* = 0.6
  ; Hand-overs shape a run only if those who make them do this share of the work.
  ?*streaming-share* = 0.6
  ; This many meetings, forks or exchanges are a loop. Fewer may be only the start and the end.
  ?*repeated-steps* = 3
  ; With fewer meetings than this for each burst of work, they do not set the pace.
  ?*rare-meetings* = 0.25
  ; Data flows in one direction if less than this share is given by both sides before either takes.
  ?*rare-crossing* = 0.3
  ; Partners are in a dialogue if more than this share of what is given gets an answer.
  ?*answered-share* = 0.5
  ; A chain of this many that each had to work before the next could start shows a direction.
  ?*staggered-start* = 2
  ; With no more at work at once than this, they only take turns.
  ?*overlapping-work* = 1.02
  ; Work that is on a core for less than this share of its time mostly sleeps, so the cores do not limit it.
  ?*computing-share* = 0.5
  ; If more than this share was folded, too few tasks are known singly to replay them.
  ?*summed-share* = 0.5)

; The first in `order` that fits is taken. `cost-values`, like every text here, may hold {FORMULA:s}, {FORMULA:%},
; {FORMULA:n}, {ROLE:who}, {FORMULA:if}words{end}, and {unit} or {units} for "rank", "process" or "thread". `most-gain` is
; the most that sharing out work could save.
(deftemplate model
  (slot name) (slot structure) (slot order (default 0)) (slot fits (default "0")) (slot title (default "the user's own"))
  (slot cost (default "span")) (slot cost-values (default "{span:s}")) (slot most-gain (default "")))

; An abstract event: stretches of one role that follow one another, each in one of the states that its step lists with
; "|". Only the time in `function`, and in the event `during`, counts.
(deftemplate event
  (slot model) (slot name) (slot role (default "")) (multislot steps) (slot function (default "")) (slot during (default ""))
  (slot longer-than (default "0")))

(deftemplate model-metric (slot model) (slot name) (slot is))

; A replay with some knobs set, as in "workers = 4", and perhaps one swept. One with a `parameter` is a recommendation.
(deftemplate what-if
  (slot model) (slot name) (multislot set) (slot sweep (default "")) (slot from (default "1")) (slot to (default "1"))
  (slot doubles (default 0)) (slot parameter (default "")) (slot always (default 0)))

; A node of the inference tree. It is tested if its parent holds, and takes `lost` out of its parent's time, or all of it.
; One with a `kind` is a cause. It joins a finding of a kind in `joins` that blames that role, and `leads` it if it
; should be read first. If there is none and it `stands-alone`, it becomes a finding of the kind `finding`, caused by the
; work in the event `cause` or, `at-call`, by its call. Its gain is bounded by the cores unless it `frees-cores`.
(deftemplate branch
  (slot model) (slot name) (slot parent (default "")) (slot when (default "1")) (slot lost (default ""))
  (slot kind (default "")) (slot says (default "")) (slot advice (default "")) (slot remedy (default "Fixing that"))
  (slot gain (default "")) (slot frees-cores (default 0))
  (slot cause (default "")) (slot at-call (default 0)) (slot symptom (default ""))
  (multislot joins) (slot blames (default "")) (slot leads (default 1))
  (slot finding (default "")) (slot stands-alone (default "1")))

; ---- Asserted by Culprit. `depth` is 0 for the program's pattern, and 1 for that of one of its parts.

(deftemplate open-level (slot subject))
(deftemplate observation (slot model) (slot name) (slot holds) (slot lost))
(deftemplate pattern (slot name) (slot depth) (slot lost) (slot most-gain))
(deftemplate misfit (slot model) (slot has-parts))  ; one that was named with --pattern
(deftemplate has-role (slot candidate) (slot side) (slot depth) (slot role))  ; its "cause" or its "symptom"
(deftemplate explanation
  (slot id) (slot candidate) (slot depth) (slot kind) (slot share) (slot lost) (slot blames) (slot finding) (slot text)
  (slot remedy) (slot advice))
(deftemplate may-join (slot explanation) (slot kind))

; ---- Read back

(deftemplate explains (slot explanation) (slot candidate))

; ---- Rules

; Sharing work out cannot gain more than the pattern loses: a stage with less to do than the others has lost nothing.
; Nor can it gain more than the part of that which is uneven work, but that counts only if another cause stands in.
(defrule waiting-is-part-of-the-pattern
  (declare (salience 95))
  (pattern (depth ?depth) (lost ?lost) (most-gain ?most&:(>= ?most 0)))
  (not (pattern (depth ?deeper&:(> ?deeper ?depth))))
  (candidate (id ?id) (shape "excess"|"stage") (is-hidden 0.0) (gain ?gain&:(> ?gain (* ?*pattern-slack* ?most))))
  (exists (has-role (candidate ?id) (side "symptom") (depth ?depth)))
  (or (test (> ?gain (* ?*pattern-slack* ?lost)))
      (exists (explanation (candidate ?own) (finding ~""))
              (candidate (id ?own) (function ~"") (gain ?other&:(> (* ?*comparable-gain* ?other) ?gain)))))
  ?worthwhile <- (worthwhile (candidate ?id))
  =>
  (dismiss ?worthwhile "That waiting is part of the program's pattern, whose parts are not meant to have equal work."))

(defrule master-waits-by-design
  (declare (salience 95))
  (has-role (candidate ?id) (side "symptom") (role "master") (depth ?depth))
  (not (has-role (candidate ?id) (side "symptom") (role "focus") (depth ?depth)))
  (candidate (id ?id) (shape "excess"|"stage"))
  ?worthwhile <- (worthwhile (candidate ?id))
  =>
  (dismiss ?worthwhile "A master is meant to wait for its workers."))

(deffunction is-blamed (?candidate ?depth ?role)
  (or (eq ?role "")
      (any-factp ((?r has-role)) (and (= ?r:candidate ?candidate) (eq ?r:side "cause") (= ?r:depth ?depth) (eq ?r:role ?role)))))

; Whether a function is the cause of an explanation that matters.
(deffunction is-claimed (?function)
  (any-factp ((?e explanation) (?c candidate))
    (and (eq ?c:id ?e:candidate) (eq ?c:function ?function) (>= ?e:share ?*least-joining-share*))))

; Joins those findings that it may and that have its function or blame its role, or failing that the largest.
(deffunction join-findings (?e)
  (bind ?best -1)
  (bind ?most 0)
  (bind ?has-joined FALSE)
  (bind ?own (nth$ 1 (find-fact ((?c candidate)) (eq ?c:id (slot-of ?e candidate)))))
  (do-for-all-facts ((?may may-join) (?f finding) (?c candidate))
      (and (= ?may:explanation (slot-of ?e id)) (eq ?f:kind ?may:kind) (eq ?c:id ?f:candidate) (neq ?c:shape "starts")
           (is-blamed ?c:id (slot-of ?e depth) (slot-of ?e blames)))
    (bind ?is-free (not (is-claimed ?c:function)))
    (if (or (eq ?c:function (slot-of ?own function)) (and ?is-free (neq (slot-of ?e blames) "")))
      then (bind ?has-joined (assert (explains (explanation (slot-of ?e id)) (candidate ?c:id)))))
    (if (and ?is-free (> ?c:gain ?most)) then (bind ?most ?c:gain) (bind ?best ?c:id)))
  (if (and (not ?has-joined) (>= ?best 0))
    then (bind ?has-joined (assert (explains (explanation (slot-of ?e id)) (candidate ?best)))))
  ?has-joined)

(deftemplate placed (slot explanation))

(defrule place-explanation
  (declare (salience 2))
  (run (wall ?wall))
  ?e <- (explanation (id ?id) (candidate ?own) (share ?share) (finding ?kind) (text ?text) (remedy ?remedy) (advice ?advice))
  (not (placed (explanation ?id)))
  (not (and (explanation (id ?earlier&:(< ?earlier ?id))) (not (placed (explanation ?earlier)))))
  ?c <- (candidate (id ?own) (gain ?gain) (lost ?lost) (waiters ?waiters) (waiter-count ?count) (symptom-call ?call)
                   (symptom-place ?place) (function ?function))
  =>
  (assert (placed (explanation ?id)))
  (if (and (< ?share ?*least-joining-share*) (< (slot-of ?e lost) (* ?*least-pattern-gain* ?wall))) then (return))
  (if (join-findings ?e) then (return))
  (if (or (eq ?kind "") (eq ?function "") (< ?gain (* ?*least-pattern-gain* ?wall))
          (not (any-factp ((?w worthwhile)) (= ?w:candidate ?own))))
    then (return))
  (assert (explains (explanation ?id) (candidate ?own)))
  (assert (finding (candidate ?own) (kind ?kind) (rule "place-explanation") (summary ?text) (remedy ?remedy) (advice ?advice)
    (explanation (either (eq ?place "") (str-cat "That loses " (seconds ?lost) ".")
                         (str-cat (capital ?waiters) (plural ?count " loses " " lose ") (seconds ?lost) (plural ?count "" " in all") " by it, in "
                                  (either (eq ?call "") "" (str-cat ?call " at ")) ?place "."))))))

; A pattern's causes cover all that its members lose. Other uneven work among them is the same loss, further down a chain.
(defrule members-lose-nothing-else
  (declare (salience 1))
  (pattern (depth ?depth) (most-gain ?most&:(>= ?most 0)))
  (has-role (candidate ?id) (side "symptom") (depth ?depth))
  ?finding <- (finding (candidate ?id) (kind "load_imbalance"|"serial_section"|"slow_stage"))
  (not (explains (candidate ?id)))
  (candidate (id ?id) (gain ?gain))
  (exists (explains (candidate ?other)) (candidate (id ?other) (gain ?more&:(> (* ?*comparable-gain* ?more) ?gain))))
  ?worthwhile <- (worthwhile (candidate ?id))
  =>
  (retract ?finding)
  (dismiss ?worthwhile "It is the loss that the pattern explains, further down a chain of waits."))

(defrule given-pattern-does-not-fit
  (misfit (model ?name) (has-parts ?has-parts))
  =>
  (assert (note (order 25)
    (text (str-cat "The run does not look like " ?name ", as --pattern says it is"
                   (either (= ?has-parts 1) ", so trust its explanations less." ", and none of that pattern's parts were found.")
                   " Leave --pattern out to have it recognised.")))))
