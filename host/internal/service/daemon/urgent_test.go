package daemon

import (
	"fmt"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/joblist"
	"maintd/host/internal/service/api"
)

// makeUrgent treats the due compaction of a sample table as that of a look-up table.
func (d *driven) makeUrgent(name string) *watched {
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.tables["lake.db."+name]
	w.hasSchedule, w.dueCompaction().isUrgent = true, true
	return w
}

// occupy has a job seem to run on a table.
func (d *driven) occupy(name, jobName string, partitions job.ChosenPartitions) {
	r := &run{Job: api.Job{Table: "lake.db." + name, Job: jobName}, catalog: "lake", definition: must(joblist.Find(job.Scheduled, jobName))}
	r.request.Partitions = partitions
	d.busy[r.slot()] = r
}

func TestAnUrgentJobGoesFirst(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("needy", 50)
	f.add("urgent", 5)
	d := f.start()
	d.round()
	expect(t, "the first by priority", d.nextAt(time.Now()), "needy")
	d.makeUrgent("urgent").resting = true
	expect(t, "the first", d.nextAt(time.Now()), "urgent")
	expect(t, "jobs", d.work(), "needy done, urgent done")
}

func TestAnUrgentJobStartsBesideLongOnes(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	d.round()
	d.occupy("other", compact.Name, nil)
	d.occupy("t", "orphans", nil)
	expect(t, "an ordinary job without a slot", d.nextAt(time.Now()), "")
	w := d.makeUrgent("t")
	expect(t, "an urgent job", d.nextAt(time.Now()), "t")

	d.occupy("t", compact.Name, job.ChosenPartitions{"another": true})
	expect(t, "beside a compaction of another partition", d.nextAt(time.Now()), "t")
	d.occupy("t", compact.Name, w.dueCompaction().partitions)
	expect(t, "beside a compaction of its partition", d.nextAt(time.Now()), "")
	d.occupy("t", compact.Name, nil)
	expect(t, "beside a compaction of the whole table", d.nextAt(time.Now()), "")
}

func TestATableWithAScheduleIsLookedAtDuringALongJob(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	d.round()
	d.occupy("t", "orphans", nil)
	f.add("t", 1)
	d.round()
	expect(t, "files of an ordinary table", *d.shown("t").Files, 5)
	d.makeUrgent("t")
	d.round()
	expect(t, "files", *d.shown("t").Files, 6)
}

func TestTheTwoCompactionsOfATableBackOffApart(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	d.round()
	w := d.makeUrgent("t")
	for range 20 {
		w.noteFailure(compact.Name, errDefect, time.Minute, longestBackoff)
	}
	expect(t, "after failures of the ordinary one", d.nextAt(time.Now()), "t")
	for range 20 {
		w.noteFailure(w.dueCompaction().key(), errDefect, time.Minute, w.dueCompaction().longestBackoff())
	}
	expect(t, "after its own", d.nextAt(time.Now()), "")
	expect(t, "a little later", d.nextAt(time.Now().Add(longestUrgentBackoff)), "t")
}

func TestAnUrgentJobTakesThePartitionsThatALongOneLeavesFree(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	d.round()
	w := d.makeUrgent("t")
	due := w.dueCompaction()
	due.partitions = job.ChosenPartitions{"taken": true, "free": true}
	d.occupy("t", compact.Name, job.ChosenPartitions{"taken": true, "another": true})
	r := d.nextRun(t)
	expect(t, "the job's partitions", fmt.Sprint(r.request.Partitions), "map[free:true]")
	expect(t, "the due partitions", len(due.partitions), 2)

	// What the job finds says nothing about the partition that it has left out.
	r.State = api.NothingToDo
	w.noteJob(r, outcome{}, time.Minute)
	expect(t, "due after it found nothing to do", new(assessment).addDue(w, due).Due, true)
	w.noteJob(r, outcome{Outcome: job.Outcome{Blocked: true}}, time.Minute)
	new(assessment).addDue(w, due)
	expect(t, "futile after it skipped all", due.isFutile, false)
}

func TestConflictsInARowAreCountedApartForTheTwoCompactions(t *testing.T) {
	w := &watched{}
	end := func(isUrgent bool, err error) {
		done := outcome{Outcome: job.Outcome{Changed: true}, err: err}
		due := &dueJob{Verdict: api.Verdict{Job: compact.Name}, isUrgent: isUrgent}
		w.noteJob(&run{Job: api.Job{Job: compact.Name, State: done.state()}, due: due}, done, time.Minute)
	}
	const urgent, ordinary = true, false
	conflict := fault.Conflictf("a writer came first")

	end(ordinary, conflict)
	expect(t, "failures after one conflict", w.Backoffs[compact.Name].Failures, 0)
	end(urgent, conflict)
	expect(t, "the urgent job's failures after its first", w.Backoffs[compact.Name+urgentSuffix].Failures, 0)
	end(urgent, nil)

	saved := w.encode()
	w = &watched{}
	w.restore(saved)
	end(ordinary, conflict)
	expect(t, "failures after a restart and a second conflict", w.Backoffs[compact.Name].Failures, 1)

	end(ordinary, nil)
	end(ordinary, conflict)
	expect(t, "failures after a success and a conflict", w.Backoffs[compact.Name].Failures, 0)
}
