@echo off
rem An update, made by freezer. Close the app, then run this file with the app's folder after it.
rem The app's own interpreter writes the new version beside the old. This script then renames the two folders,
rem which Windows does not allow while a program in them runs.
setlocal EnableExtensions DisableDelayedExpansion
if "%~1"=="" goto usage
set "update=%~f0"
for %%B in ("%~f1\.") do set "bundle=%%~fB"
for %%B in ("%bundle%") do set "name=%%~nxB"
for %%B in ("%bundle%") do set "work=%%~dpB.%%~nxB.update"
rem A run may have been killed between its two renames.
if not exist "%bundle%" if exist "%work%-old" ren "%work%-old" "%name%"
if not exist "%bundle%\freezer-manifest.json" goto usage
cd /d "%SystemRoot%"

set "python="
for %%P in (<<INTERPRETERS>>) do if exist "%bundle%\%%P" set "python=%bundle%\%%P"
if defined python goto stage
set "<<UNPACK_DIR>>=%work%"
set "<<START_CHECK>>=1"
for %%E in (<<ONE_FILE>>) do if exist "%%~E" "%%~E" <nul
set "<<START_CHECK>>="
rem Wine's cmd matches nothing with a wildcard that comes after a folder, so the folders are walked.
for /d /r "%work%" %%K in (*) do for %%P in (<<INTERPRETERS>>) do if not defined python if exist "%%K\files\%%P" set "python=%%K\files\%%P"
if defined python goto stage
echo error: The app's interpreter cannot be started. Check that the folder holds the version that this update is for, and that the disk has room.>&2
goto failed

:stage
"%python%" -I -S -B -X utf8 -c "<<START>>" "%update%" "%bundle%"
if "%errorlevel%"=="0" goto done
if not "%errorlevel%"=="<<STAGED>>" goto failed

rem A virus scanner holds new files open for a moment, so each rename is tried several times.
set tries=0
:replace
ren "%bundle%" ".%name%.update-old" 2>nul & ren "%work%-new" "%name%" 2>nul
if exist "%bundle%" if exist "%work%-old" goto replaced
if exist "%work%-old" ren "%work%-old" "%name%"
set /a tries+=1
"%python%" -I -S -B -c "import time;time.sleep(1)"
if not "%tries%"=="10" goto replace
ren "%work%-new" ".%name%.update-old" 2>nul
if exist "%bundle%" rmdir /s /q "%work%-old" 2>nul
echo error: The app's folder is in use. Close the app and every window that is in its folder, and run the update again.>&2
goto failed

:replaced
rmdir /s /q "%work%-old" 2>nul
echo The app is updated.
:done
if exist "%work%" rmdir /s /q "%work%" 2>nul
exit /b 0

:usage
echo error: Give the app's folder, which has freezer-manifest.json in it, after this file's name.>&2
exit /b 1

:failed
if exist "%work%" rmdir /s /q "%work%" 2>nul
exit /b 1
