package wire_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	tollgatev1 "github.com/tollgate/tollgate/gen/tollgate/v1"
	"github.com/tollgate/tollgate/internal/server/wire"
)

func TestEveryConstantHasAWireValueAndTheReverse(t *testing.T) {
	matchEnum(t, "../../../decision/result.go", "Verdict", wire.Verdicts, tollgatev1.Verdict_name)
	matchEnum(t, "../../../decision/result.go", "Reason", wire.Reasons, tollgatev1.Reason_name)
	matchEnum(t, "../../../counters/key.go", "Scope", wire.Scopes, tollgatev1.Scope_name)
	matchEnum(t, "../../../counters/approval.go", "ApprovalState", wire.ApprovalStates, tollgatev1.ApprovalState_name)
}

func matchEnum[Name ~string, Number ~int32](t *testing.T, path, typeName string, enum wire.Enum[Name, Number], onWire map[int32]string) {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	numbers := []int32{0}
	for _, constant := range regexp.MustCompile(`\s`+typeName+` = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
		name := Name(constant[1])
		if enum.Decode(enum.Encode(name)) != name {
			t.Errorf("%s %q is not in the proto", typeName, name)
		}
		numbers = append(numbers, int32(enum.Encode(name)))
	}
	for number, name := range onWire {
		if !slices.Contains(numbers, number) {
			t.Errorf("%s has no constant for %s", path, strings.ToLower(name))
		}
	}
}
