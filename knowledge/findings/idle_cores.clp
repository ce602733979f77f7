; One thread is saturated, and nobody is seen to wait for it. It comes after the other kinds, since each of those says more.
(defrule idle-cores
  (declare (salience -1))
  (run (wall ?wall) (one-thread 0.0))
  (worthwhile (candidate ?id))
  (candidate (id ?id) (shape "cores") (gain ?gain) (who ?who) (how-many ?threads) (function ?function&~"") (seats ?cores)
             (load ?load&:(>= ?load (* ?*saturated* ?wall))) (next-load ?others&:(< ?others (* ?*alone-share* ?load))))
  (not (and (finding (candidate ?other)) (candidate (id ?other) (gain ?more&:(> (* ?*comparable-gain* ?more) ?gain)))))
  =>
  (assert (finding (candidate ?id) (kind "idle_cores") (rule "idle-cores")
    (summary (str-cat (either (= ?threads 1) (str-cat (capital ?who) " does all the work") (str-cat (capital ?who) " work one after another"))
                      ", while " (either (= ?cores 2) "the other core is" (str-cat "the other " (count (- ?cores 1)) " cores are")) " idle."))
    (remedy (str-cat "At most, using all " (cores ?cores)))
    (explanation (str-cat "That keeps one core busy for " (seconds ?load) ". Nothing shows whether the work can be divided."))
    (lead-in "The time goes to:")
    (advice (str-cat "look for the program's option for threads, workers or jobs, and try " (count ?cores) ". If it has none, run "
                     ?function " on separate parts of the input at once.")))))

(defrule cores-are-not-idle-for-one-thread
  (declare (salience -3))
  (candidate (id ?id) (shape "cores"))
  (not (finding (candidate ?id)))
  (not (dismissed (candidate ?id)))
  =>
  (assert (dismissed (candidate ?id) (claims 0) (reason "It is not saturated, or other threads have a fair part, or another finding says more."))))
