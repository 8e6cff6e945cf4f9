package budget

import "testing"

func TestTheStepsOfAJobHaveOneShareTogether(t *testing.T) {
	process, share := New(100), NewShare()
	first, leaveFirst, err := share.Join(t.Context(), process, 60)
	if err != nil {
		t.Fatal(err)
	}
	second, leaveSecond, err := share.Join(t.Context(), process, 60)
	if err != nil || second != first || first.Limit() != 60 {
		t.Fatalf("the second step got %+v and %v, want the first one's budget of 60", second, err)
	}
	leaveFirst()
	if process.Used() != 60 {
		t.Errorf("with one step left, %d bytes are set aside, want 60", process.Used())
	}
	leaveSecond()
	if process.Used() != 0 {
		t.Errorf("with no step left, %d bytes are set aside, want 0", process.Used())
	}
}
